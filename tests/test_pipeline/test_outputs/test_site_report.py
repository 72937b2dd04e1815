import numpy as np
import pytest
from playwright.sync_api import expect

import pipeline
from pipeline.outputs.changes import ChangeReport, NotCompared
from pipeline.outputs.site_report import render_site_report
from pipeline.results import Change, Skipped
from pipeline.town import write_town
from tests.pages import (
    BLUE,
    BUILDING_RED,
    YELLOW,
    color_at,
    extent_of,
    fits_sideways,
    middle_of,
    pixels,
)
from tests.street_results import make_link, make_map, make_result, make_site

HOSTILE = '</script><img src=x onerror="document.title=1"> & {{ 7*7 }} <!--'
LONG_NAME = "Boulevard_du_Maréchal_de_Lattre_de_Tassigny_×_rue_de_la_République_0042"


def make_report(sites, *arguments, **fields):
    return make_result(sites, *arguments, **fields).render()["report.html"]


@pytest.fixture(scope="module")
def town_report():
    """Four sites at a square's corners. A house stands north-west of j10, the south-western."""
    sites = [
        make_site("j10", 50, 50, z=31.25, skew=12.0),
        make_site("j9", 150, 50, confidence=0.8),
        make_site("weak", 50, 150, confidence=0.2),
        make_site("lost", 150, 150, status="skipped_tile", bearings=()),
    ]
    link = make_link(*sites[:2], 0, 1, width=6.5, gradient=-0.031, confidence=0.9)
    return make_report(sites, [link], make_map((20, 20, 180, 180), [(20, 60, 40, 80)]))


@pytest.fixture
def town(view, town_report):
    page = view(town_report)
    expect(page.locator("#site-name")).to_have_text("lost")
    return page


def names(page):
    return page.locator("#sites tbody td:first-child")


def ring(page):
    """The selected site's offset from the map's middle, and its disc's diameter, in pixels."""
    middle, size = extent_of(page.locator("#map"), YELLOW)
    return middle - middle_of(page.locator("#map")), size[0]


def test_doubtful_sites_come_first_and_the_table_sorts(town):
    expect(town.locator(".lead")).to_contain_text("2 sites to check")
    expect(names(town)).to_have_text(["lost", "weak", "j9", "j10"])
    town.click("th[data-sort=id]")
    expect(names(town)).to_have_text(["j9", "j10", "lost", "weak"])
    town.click("th[data-sort=id]")
    town.fill("#search", "CORNER j")
    expect(names(town)).to_have_text(["j10", "j9"])
    town.select_option("#status", "to check")
    expect(town.locator("#showing")).to_have_text("No site matches.")


def test_a_kind_or_a_status_filters_and_an_exact_id_opens_its_site(view):
    sites = [
        make_site("21", confidence=0.1),
        make_site("1", bearings=(0, 90, 180)),
        make_site("Brook Street", status="partial"),
        make_site("cross roads", bearings=(9,), status="no_data"),
    ]
    page = view(make_report(sites))
    for query, found in {
        "T": ["1"],
        "ok": ["21", "1"],
        "ok corner": ["21"],
        "dead end": ["cross roads"],
        "no_data": ["cross roads"],
        "cross": [],
        "cross ro": ["cross roads"],
        "brook": ["Brook Street"],
        "1": ["1", "21"],
    }.items():
        page.fill("#search", query)
        expect(names(page)).to_have_text(found)
    expect(page.locator("#site-name")).to_have_text("1")
    page.fill("#search", "")
    page.select_option("#kind", "corner")
    page.select_option("#status", "partial")
    expect(names(page)).to_have_text(["Brook Street"])


def test_a_site_shows_its_ground_arms_and_profile(town):
    names(town).last.click()
    expect(town.locator("#site-facts")).to_contain_text("corner, skew 12°, elevation 31.3 m")
    expect(town.locator("#arms tbody tr").first).to_contain_text("90.0°")
    expect(town.locator("#profile .arm")).to_have_count(2)
    plan = town.locator("#plan")
    assert color_at(plan, 0.1, 0.1) == BUILDING_RED != color_at(plan, 0.1, 0.9)
    east, south, west = (color_at(plan, *at) for at in [(0.7, 0.5), (0.5, 0.7), (0.3, 0.5)])
    assert east == pytest.approx(YELLOW, abs=60) and south == pytest.approx(YELLOW, abs=60)
    assert west != pytest.approx(YELLOW, abs=60)
    town.click("#as-pictures")
    assert color_at(town.locator("#gallery canvas").last, 0.1, 0.1) == BUILDING_RED


@pytest.mark.parametrize("options", [{"classes": "6"}, {"height": "2:30"}])
def test_the_points_of_a_structure_are_marked(view, tmp_path, options):
    write_town(tmp_path, seed=1, size=120, density=3)
    page = view(pipeline.discover(tmp_path, **options).render()["report.html"])
    expect(page.locator(".legend")).to_contain_text("chosen points")
    page.uncheck("#show-network")
    assert extent_of(page.locator("#map"), (150, 80, 170))


def test_a_lone_arm_is_doubted_unless_it_ends_a_street_of_the_network(view):
    sites = [make_site("a"), make_site("b", 90, bearings=(9.0,))]
    sites.append(make_site("edge", 0, 90, bearings=(9.0,), status="partial", kind="partial"))
    expect(view(make_report(sites)).locator("#sites .doubt")).to_have_text(
        ["partly covered", "one arm"]
    )
    page = view(make_report(sites, [make_link(*sites[:2])]))
    expect(page.locator("#sites .badge")).to_have_text(["ok", "ok", "survey's edge"])


def test_back_returns_to_the_earlier_site(town):
    names(town).last.click()
    town.click("#arms button")
    expect(town.locator("#site-name")).to_have_text("j9")
    town.keyboard.press("ArrowLeft")
    expect(town.locator("#site-name")).to_have_text("weak")
    for name in ("j9", "j10", "lost"):
        town.go_back()
        expect(town.locator("#site-name")).to_have_text(name)
    town.go_forward()
    expect(town.locator("#site-name")).to_have_text("j10")


def test_the_address_leads_to_its_site_or_says_that_there_is_none(view):
    page = view(make_report([make_site("a"), make_site("b & #c=1")]), "#site=gone")
    expect(page.locator("#unknown-site")).to_contain_text("no site named “gone”")
    expect(page.locator("#plan")).to_be_hidden()
    names(page).last.click()
    expect(page.locator("#unknown-site")).to_be_hidden()
    page.reload()
    expect(page.locator("#site-name")).to_have_text("b & #c=1")


def test_a_site_gives_its_latitude_and_longitude(view):
    page = view(make_report([make_site("origin", 700_000, 6_600_000)]))
    expect(page.locator("#site-degrees")).to_have_text("46.500000, 3.000000")


def test_a_report_names_its_input_without_secrets(view):
    report = make_report([], inputs=["https://me:hush@example.org/north/t.laz?sig=hush", "south"])
    page = view(report)
    expect(page.locator("#inputs")).to_have_text("https://example.org/north/t.laz, south")
    assert "north/t.laz" in page.title() and b"hush" not in report
    expect(page.locator(".lead")).to_contain_text("No junction was found")
    expect(page.locator("#detail")).to_be_hidden()


@pytest.mark.parametrize("unit_m", [1.0, 0.3048])
def test_a_square_kilometre_is_sharp_at_street_scale(view, unit_m):
    """Houses 2 m wide and 2 m apart stand across the edge of two blocks."""
    houses = [(x, 520, x + 2, 540) for x in range(620, 660, 4)]
    street_map = make_map((0, 0, 1000, 1000), houses, shades=(8, 40))
    places = {"a": (640, 500), "b": (0, 0), "c": (999, 999)}
    sites = [make_site(name, x / unit_m, y / unit_m) for name, (x, y) in places.items()]
    page = view(make_report(sites, [], street_map, unit_m=unit_m, crs=None))
    page.click("#locate")
    is_house = pixels(page.locator("#map"), 0.25, 0.25, across=450)[0, :, 0] > 150
    assert np.count_nonzero(np.diff(is_house)) == 2 * len(houses)


def test_the_mouse_picks_drags_and_zooms(town):
    canvas = town.locator("#map")
    (right, down), diameter = ring(town)
    assert right == pytest.approx(-down, abs=4) and right > 100  # `lost` is in the north-east
    box = canvas.bounding_box()
    x, y = middle_of(canvas) + np.array([box["x"], box["y"]])
    assert (
        list(BLUE) in pixels(canvas, 0.5, 0.48 + right / box["height"], down=20)[:, 0, :3].tolist()
    )
    town.mouse.move(x, y + right)
    expect(town.locator("#pointed-at")).to_contain_text("100 m long, 6.5 m wide, gradient 3.1%")
    town.mouse.click(x + right, y + right)
    expect(town.locator("#site-name")).to_have_text("j9")
    town.mouse.down()
    town.mouse.move(x, y, steps=3)
    town.mouse.up()
    assert ring(town)[0] == pytest.approx(0, abs=4)
    town.mouse.wheel(0, -40)
    town.wait_for_timeout(100)
    assert ring(town)[1] > 1.4 * diameter


def test_the_map_follows_the_next_site(town):
    town.click("#locate")
    _, diameter = ring(town)
    for name in ("weak", "j9"):
        town.click("#next")
        expect(town.locator("#site-name")).to_have_text(name)
        assert ring(town) == (pytest.approx(0, abs=4), pytest.approx(diameter, abs=4))


def test_the_keyboard_alone_works_the_map(town):
    town.keyboard.press("Tab")
    expect(town.locator("#map")).to_be_focused()
    expect(town.locator(".hint.keys")).to_be_visible()
    offset, diameter = ring(town)
    for key in ["ArrowRight", "ArrowDown"] * 2:
        town.keyboard.press(key)
    expect(town.locator("#site-name")).to_have_text("lost")
    town.keyboard.press("Enter")
    expect(town.locator("#site-name")).to_have_text("j9")
    assert ring(town)[0] == pytest.approx(offset[0] - 120, abs=4)
    town.keyboard.press("+")
    assert ring(town)[1] == pytest.approx(2 * diameter, abs=5)
    for key in "pp0":
        town.keyboard.press(key)
    assert ring(town)[0] == pytest.approx(offset, abs=1)


def touch(page, *moves):
    """Each move is a finger's start and end, from the map's middle."""
    box = page.locator("#map").bounding_box()
    middle = middle_of(page.locator("#map")) + np.array([box["x"], box["y"]])
    screen = page.context.new_cdp_session(page)
    for kind, part in [("touchStart", 0), *(("touchMove", step / 4) for step in range(1, 5))]:
        places = [middle + start + part * np.subtract(end, start) for start, end in moves]
        fingers = [{"x": x, "y": y, "id": i} for i, (x, y) in enumerate(places)]
        screen.send("Input.dispatchTouchEvent", {"type": kind, "touchPoints": fingers})
    screen.send("Input.dispatchTouchEvent", {"type": "touchEnd", "touchPoints": []})


def test_fingers_tap_drag_and_pinch(view, town_report):
    page = view(town_report, phone=True)
    (right, _), diameter = ring(page)
    x, y = middle_of(page.locator("#map")) + np.array([-right, right])
    page.tap("#map", position={"x": x + 15, "y": y - 10})
    expect(page.locator("#site-name")).to_have_text("j10")
    touch(page, ((0, 0), (right, -right)))
    assert ring(page)[0] == pytest.approx(0, abs=4) and page.evaluate("scrollY") == 0
    touch(page, ((-40, 0), (-80, 0)), ((40, 0), (80, 0)))
    assert ring(page) == (pytest.approx(0, abs=4), pytest.approx(2 * diameter, abs=5))
    expect(page.locator("#site-name")).to_have_text("j10")


def test_a_phone_shows_whole_names_without_sideways_scrolling(view):
    sites = [make_site(LONG_NAME), make_site("E650400N6700120", 90)]
    change = Change(subject="junction", change="vanished", site=LONG_NAME, x=0, y=0)
    compared = ChangeReport(against=LONG_NAME, changes=[change], tiles_added=[LONG_NAME])
    report = make_report(sites, [make_link(*sites)], None, [LONG_NAME], compared)
    page = view(report, phone=True)
    expect(page.locator("#site-name")).to_have_text(LONG_NAME)
    is_cut = "(nodes) => nodes.filter((n) => n.scrollWidth > n.clientWidth + 1).map((n) => n.id)"
    for sheet in ("#as-table", "#as-pictures"):
        page.tap(sheet)
        nodes = page.locator(".card, .card :is(h2, div, td, button)")
        assert fits_sideways(page) and nodes.evaluate_all(is_cut) == []


def test_users_text_stays_text(view):
    change = Change(subject="link", change="moved", site=HOSTILE, x=0, y=0, map_ids=(HOSTILE,))
    compared = ChangeReport(
        against=HOSTILE,
        changes=[change],
        tiles_suspect=[Skipped(HOSTILE, HOSTILE)],
        not_compared=[NotCompared(HOSTILE, HOSTILE)],
        notes=[HOSTILE],
    )
    remarks = {"skipped": [Skipped(HOSTILE, HOSTILE)], "warnings": [HOSTILE]}
    site = make_site(HOSTILE, note=HOSTILE)
    page = view(make_report([site], inputs=[HOSTILE], change_report=compared, **remarks))
    places = "#site-name #site-note #sites #skipped #inputs .lead .change #tiles #not-compared"
    for place in places.split():
        expect(page.locator(place)).to_contain_text(HOSTILE)
    assert page.locator("img").count() == 0 and page.title().startswith("1 site")


def test_ten_thousand_sites_stay_small_and_have_pictures(view, monkeypatch):
    monkeypatch.setattr("pipeline.outputs.rasters.MAP_BUDGET", 400_000)
    sites = [make_site(f"j{i}", i % 100 * 20 + 40, i // 100 * 20 + 40) for i in range(10_000)]
    result = make_result(sites, [], make_map((0, 0, 2100, 2100), [(1990, 2030, 2010, 2050)]))
    report = render_site_report(result.record, result.findings)
    assert len(report) < 400_000 + 300 * len(sites)
    page = view(report)
    expect(page.locator("#showing")).to_have_text("1–60 of 10,000")
    assert page.evaluate("document.querySelectorAll('*').length") < 2000
    page.fill("#search", "j9999")
    expect(page.locator("#site-name")).to_have_text("j9999")
    assert color_at(page.locator("#plan"), 0.1, 0.1) == BUILDING_RED
