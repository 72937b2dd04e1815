from dataclasses import replace

import pytest
from playwright.sync_api import expect

from pipeline.outputs.changes import ChangeReport, NotCompared, republish
from pipeline.results import Change, Skipped
from tests.pages import BLUE, BUILDING_RED, color_at, extent_of, middle_of
from tests.street_results import make_link, make_map, make_result, make_site

AREA, RED = (0, 0, 600, 300), (224, 30, 55)
STREET = ((100.0, 100.0), (160.0, 100.0))
BUILT_OVER = Change(
    subject="link", change="vanished", site="", x=130, y=100, confidence=0.9, length=60, path=STREET
)
TURNED = Change(
    subject="arm",
    change="turned",
    site="b",
    x=500,
    y=200,
    confidence=0.6,
    bearing=104.0,
    previous_bearing=90.0,
)
UNCOVERED = Change(subject="site", change="uncovered", site="", x=700, y=100, confidence=1.0)


def make_files(**fields):
    """Today a house stands where `STREET` was."""
    sites = [make_site("a", 400, 200), make_site("b", 500, 200)]
    street_map = make_map(AREA, [(120, 90, 140, 110)])
    compared = ChangeReport(**{"against": "Monday's run"} | fields)
    return make_result(sites, [make_link(*sites)], street_map, change_report=compared).render()


@pytest.fixture(scope="module")
def night():
    return make_files(
        changes=[UNCOVERED, TURNED, BUILT_OVER],
        earlier_map=make_map(AREA),
        earlier_lines=[STREET],
        tiles_added=["new.laz"],
        tiles_removed=["old.laz"],
        tiles_suspect=[Skipped("half.laz", "it has lost most of its points")],
    )


def test_the_report_leads_with_the_surest_change_before_and_after(view, night):
    page = view(night["report.html"])
    expect(page.locator("h1")).to_have_text("2 changes on the ground")
    titles = ["1Street vanished, 60 m", "2Arm turned from 90° to 104°"]
    expect(page.locator(".change h3")).to_have_text(titles)
    expect(page.locator("#change-1")).to_be_in_viewport()
    before, after = page.locator("#change-1 canvas").all()
    assert color_at(before, 0.5, 0.5) != BUILDING_RED == color_at(after, 0.5, 0.5)
    page.check("#show-lines")
    assert extent_of(before, BLUE) and not extent_of(after, BLUE)
    page.select_option("#change-kind", "turned")
    expect(page.locator(".change h3")).to_have_text(titles[1:])


def test_the_extent_and_the_tiles_are_listed_apart(view, night):
    page = view(night["report.html"])
    expect(page.locator(".lead")).to_contain_text("1 tile suspect, 1 tile removed, 1 tile added")
    expect(page.locator("#extent tr")).to_have_text(["Ground no longer covered700.0, 100.0"])
    expect(page.locator("#tiles tr")).to_have_text(
        ["suspecthalf.lazit has lost most of its points", "removedold.laz", "addednew.laz"]
    )
    expect(page.locator("#not-compared")).to_be_hidden()


def test_a_change_leads_to_the_map_and_back(view, night):
    page = view(night["report.html"])
    page.click("#change-1 .link")
    canvas = page.locator("#map")
    middle, _ = extent_of(canvas, RED)
    assert middle == pytest.approx(middle_of(canvas), abs=2)
    canvas.click()
    expect(page.locator("#change-1")).to_be_focused()
    page.click("#change-2 .link")
    expect(page.locator("#site-name")).to_have_text("b")


def test_a_users_map_is_drawn_over_todays_lidar(view):
    change = Change(
        subject="link", change="vanished", site="", x=130, y=100, path=STREET, map_ids=("way/7",)
    )
    files = make_files(against="roads.gpkg", is_map=True, changes=[change], earlier_lines=[STREET])
    page = view(files["report.html"])
    expect(page.locator("h1")).to_have_text("1 difference from the map")
    expect(page.locator(".change")).to_contain_text("Street is not shown by the lidar")
    expect(page.locator(".change")).to_contain_text("way/7")
    theirs, ours = page.locator(".change canvas").all()
    assert color_at(theirs, 0.5, 0.45) == color_at(ours, 0.5, 0.45) == BUILDING_RED
    assert extent_of(theirs, BLUE) and not extent_of(ours, BLUE)


def test_a_quiet_night_says_so_only_if_everything_was_compared(view, night):
    quiet = ChangeReport(against="Tuesday's run")
    page = view(republish(night, quiet)["report.html"])
    expect(page.locator(".lead")).to_have_text(
        "Nothing has changed on the ground since Tuesday's run."
    )
    expect(page.locator(".change, #tiles tr")).to_have_count(0)
    blind = replace(quiet, not_compared=[NotCompared("bad.laz", "it is cut short", 100, 100)])
    page = view(republish(night, blind)["report.html"])
    expect(page.locator("h1")).to_contain_text("not all could be compared")
    expect(page.locator("#not-compared")).to_contain_text("bad.lazit is cut short")
    page = view(republish(night, ChangeReport(against=None))["report.html"])
    expect(page.locator(".lead")).to_contain_text("no earlier run")


def test_ground_that_is_no_longer_covered_is_not_called_unchanged(view):
    page = view(make_files(changes=[UNCOVERED])["report.html"])
    expect(page.locator("h1")).to_contain_text("the survey's extent changed")
    expect(page.locator(".lead")).to_contain_text("Where both surveys have points")


def test_many_changes_keep_to_the_budget_and_all_can_be_seen(view, monkeypatch):
    monkeypatch.setattr("pipeline.outputs.change_pictures.CHANGE_BUDGET", 20_000)
    few, many = (
        make_files(changes=[BUILT_OVER] * count, earlier_map=make_map(AREA))["report.html"]
        for count in (1, 25)
    )
    assert len(many) < len(few) + 30_000
    page = view(many)
    page.click("#more-changes")
    expect(page.locator(".change")).to_have_count(25)
    assert color_at(page.locator("#change-25 canvas").last, 0.5, 0.5) == BUILDING_RED
