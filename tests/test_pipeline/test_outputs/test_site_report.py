from types import SimpleNamespace

import numpy as np
import pytest
from playwright.sync_api import expect

from pipeline.outputs.changes import Change, with_changes
from pipeline.outputs.rasters import PICTURE_BUDGET, pack_pictures
from pipeline.outputs.site_files import render_site_files
from pipeline.outputs.site_report import render_site_report
from pipeline.results import Arm, Link, Site, SitesResult, Skipped
from pipeline.streets.site_picture import BUILDING, SHADES, SitePicture

HOSTILE = '</script><img src=x onerror="document.title=1"> & {{ 7*7 }} <!--'
ARM_YELLOW, BUILDING_RED = [255, 212, 59], [189, 143, 126]
COLOR_AT = """([id, x, y]) => {
    const canvas = document.getElementById(id);
    const pen = canvas.getContext("2d");
    return [...pen.getImageData(x * canvas.width, y * canvas.height, 1, 1).data.slice(0, 3)];
}"""


def make_site(name, x=0.0, y=0.0, confidence=0.9, status="ok", bearings=(90.0, 180.0)):
    arms = [Arm(bearing, 20.0, 6.0, confidence) for bearing in bearings]
    kind = "corner" if arms else "none"
    return Site(id=name, x=x, y=y, status=status, kind=kind, radius=20, spokes=arms)


def make_picture(site, size=60):
    """Noisy ground, with a building in the north-west."""
    pixels = np.random.default_rng(0).integers(SHADES, 256, (size, size), np.uint8)
    pixels[: size // 3, : size // 3] = BUILDING
    profile = [14.0 * (i in (18, 36)) for i in range(72)]
    return SitePicture(
        x=site.x, y=site.y, half_width=30, size=size, pixels=pixels.tobytes(), profile=profile
    )


def make_report(sites, overview=None, **fields):
    result = SitesResult(crs="EPSG:2154", unit_m=1.0, n_points=5, sites=sites, **fields)
    return render_site_report(result, [make_picture(site) for site in sites], overview)


@pytest.fixture
def town(view):
    sites = [
        make_site("j10", 50, 50),
        make_site("j9", 150, 50, confidence=0.8),
        make_site("weak", 50, 150, confidence=0.2),
        make_site("lost", 150, 150, status="skipped_tile", bearings=()),
    ]
    height = np.zeros((20, 20), np.float32)
    height[:10, :10] = np.nan
    overview = SimpleNamespace(bounds=(0, 0, 200, 200), height=height, intensity=height)
    path = [(50, 50), (150, 50)]
    link = Link(source="j10", target="j9", source_arm=0, target_arm=1, length=100, path=path)
    page = view(make_report(sites, overview, links=[link]))
    expect(page.locator("#site-name")).to_have_text("lost")
    return page


def names(page):
    return page.locator("#sites tbody td:first-child")


def test_doubtful_sites_come_first_and_the_table_sorts_and_searches(town):
    expect(town.locator(".lead")).to_contain_text("2 sites to check")
    expect(names(town)).to_have_text(["lost", "weak", "j9", "j10"])
    town.click("th[data-sort=id]")
    expect(names(town)).to_have_text(["j9", "j10", "lost", "weak"])
    town.click("th[data-sort=id]")
    town.fill("#search", "CORNER j")
    expect(names(town)).to_have_text(["j10", "j9"])
    town.check("#only-doubtful")
    expect(town.locator("#showing")).to_have_text("No site matches.")


def test_a_site_shows_its_points_arms_and_profile(town):
    names(town).last.click()
    expect(town.locator("#site-name")).to_have_text("j10")
    expect(town.locator("#arms tbody tr").first).to_contain_text("90.0°")
    expect(town.locator("#profile .arm")).to_have_count(2)
    assert town.evaluate(COLOR_AT, ["plan", 0.1, 0.1]) == BUILDING_RED
    east, south, west = (
        town.evaluate(COLOR_AT, ["plan", *at]) for at in [(0.7, 0.5), (0.5, 0.7), (0.3, 0.5)]
    )
    assert east == pytest.approx(ARM_YELLOW, abs=60) and south == pytest.approx(ARM_YELLOW, abs=60)
    assert west != pytest.approx(ARM_YELLOW, abs=60)
    town.click("#arms button")
    expect(town.locator("#site-name")).to_have_text("j9")
    town.keyboard.press("ArrowLeft")
    expect(town.locator("#site-name")).to_have_text("weak")
    town.click("#as-pictures")
    expect(town.locator("#gallery canvas")).to_have_count(4)


@pytest.mark.parametrize("settings", [{"classes": "6"}, {"classes": "all", "height": "0.5:2"}])
def test_a_structure_is_not_called_ground(view, settings):
    page = view(make_report([make_site("a")], settings=settings))
    expect(page.locator("#site-name")).to_have_text("a")
    expect(page.locator(".legend")).to_contain_text("chosen points")
    assert page.evaluate(COLOR_AT, ["plan", 0.1, 0.1]) != BUILDING_RED


def test_a_lone_arm_is_doubted(view):
    page = view(make_report([make_site("a", confidence=0.8), make_site("b", bearings=(9.0,))]))
    expect(names(page)).to_have_text(["b", "a"])
    expect(page.locator("#site-facts .badge")).to_have_text("one arm")


def test_the_address_leads_back_to_the_site(view):
    page = view(make_report([make_site("a"), make_site("b & #c=1")]))
    names(page).last.click()
    page.reload()
    expect(page.locator("#site-name")).to_have_text("b & #c=1")


def test_a_site_gives_its_latitude_and_longitude(view):
    sites = [make_site("origin", 700_000, 6_600_000)]
    result = SitesResult(crs="EPSG:2154", unit_m=1.0, n_points=5, sites=sites)
    page = view(render_site_files(result, [])["report.html"])
    expect(page.locator("#site-degrees")).to_have_text("46.500000, 3.000000")


def test_the_map_is_north_up_and_selects_sites(town):
    box = town.locator("#map").bounding_box()
    quarter = 0.94 * box["height"] / 4
    town.click("#map", position={"x": box["width"] / 2 + quarter, "y": box["height"] / 2 + quarter})
    expect(town.locator("#site-name")).to_have_text("j9")
    unsurveyed, surveyed = (town.evaluate(COLOR_AT, ["map", 0.48, y]) for y in (0.1, 0.9))
    assert unsurveyed == [0, 0, 0] and min(surveyed) > 100


def test_users_text_stays_text(view):
    site = make_site(HOSTILE)
    site.note = HOSTILE
    report = make_report([site], skipped=[Skipped(HOSTILE, HOSTILE)], warnings=[HOSTILE])
    page = view(with_changes(report, [Change(HOSTILE, HOSTILE, 0, 0)]))
    for place in ("#site-name", "#site-note", "#sites .link", "#skipped td", "#changes .link"):
        expect(page.locator(place).first).to_have_text(HOSTILE)
    assert page.locator("img").count() == 0 and page.title().startswith("1 site")


def test_changes_can_be_replaced(view):
    report = with_changes(make_report([make_site("a"), make_site("b")]), [Change("b", "new", 0, 0)])
    page = view(report)
    page.click("#changes .link")
    expect(page.locator("#site-name")).to_have_text("b")
    expect(view(with_changes(report, [])).locator(".lead")).to_contain_text("Nothing has changed")
    expect(page.locator("#changes")).to_be_hidden()


def test_no_sites(view):
    page = view(make_report([]))
    expect(page.locator(".lead")).to_contain_text("No junction was found")
    expect(page.locator("#detail")).to_be_hidden()


def test_a_phone_needs_no_sideways_scrolling(town):
    town.set_viewport_size({"width": 375, "height": 700})
    assert town.evaluate("document.documentElement.scrollWidth") == 375


def test_ten_thousand_sites_stay_small_and_all_have_pictures(view):
    sites = [make_site(f"j{i}", i % 100 * 90, i // 100 * 90) for i in range(10_000)]
    report = make_report(sites)
    assert len(report) < 16e6
    page = view(report)
    expect(page.locator("#showing")).to_have_text("1–60 of 10,000")
    assert page.evaluate("document.querySelectorAll('*').length") < 2000
    page.fill("#search", "j9999")
    expect(page.locator("#site-name")).to_have_text("j9999")
    assert page.evaluate(COLOR_AT, ["plan", 0.1, 0.1]) == BUILDING_RED


def test_past_the_budget_only_the_first_sites_have_pictures(monkeypatch):
    monkeypatch.setattr("pipeline.outputs.rasters.PICTURE_BUDGET", PICTURE_BUDGET // 1000)
    lines = pack_pictures([None] + [make_picture(make_site("a"))] * 100)
    assert (len(lines), lines[0], lines[-1]) == (101, "", "") and lines[1]
