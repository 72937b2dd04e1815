import pytest

from pipeline.nightly.differences import Changes, compare_sites
from pipeline.results import Arm, Site


def site(name, bearings, x=0.0, status="ok"):
    arms = [Arm(bearing, 20.0, 6.0, 1.0) for bearing in bearings]
    return Site(id=name, x=x, y=0.0, status=status, kind="T", radius=25.0, spokes=arms)


def compare(before, after, discovered=False, unit_m=1.0, is_hidden=lambda site: False):
    differences, hidden = compare_sites(
        before, after, is_hidden=is_hidden, discovered=discovered, unit_m=unit_m, turn_degrees=5
    )
    return [f"{change.site}: {change.describe()}" for change in differences], hidden


@pytest.mark.parametrize(
    ("was", "now", "expected"),
    [
        ([1, 90, 180], [91, 180, 358], []),
        ([2, 90], [90, 350], ["a: arm turned from 2° to 350°"]),
        ([90, 180], [0, 90, 180], ["a: arm at 0° appeared"]),
        ([0, 20, 180], [19, 180], ["a: arm at 0° vanished"]),
        ([0, 180], [90, 180], ["a: arm at 90° appeared", "a: arm at 0° vanished"]),
        ([], [0, 90, 180], ["a: junction appeared"]),
        ([0, 90, 180], [], ["a: junction vanished"]),
    ],
)
def test_arms_are_matched_by_bearing(was, now, expected):
    assert compare([site("a", was)], [site("a", now)]) == (expected, [])


def test_an_edit_of_the_sites_file_is_no_change_on_the_ground():
    changes, _ = compare([site("a", [0])], [site("b", [0])])
    assert changes == ["b: site listed", "a: site unlisted"]


def test_discovered_junctions_are_matched_by_metres_not_names():
    before, after = [site("a", [0], x=-1.0)], [site("b", [0], x=29.0)]
    assert compare(before, after, discovered=True, unit_m=0.3048) == ([], [])
    changes, _ = compare(before, after, discovered=True)
    assert changes == ["b: junction appeared", "a: junction vanished"]


@pytest.mark.parametrize("hidden_night", [[], [site("a", [], status="skipped_tile")]])
def test_a_hidden_site_is_compared_once_it_is_seen_again(hidden_night):
    baseline, discovered = [site("a", [0, 90])], not hidden_night
    for _ in range(2):
        changes, hidden = compare(baseline, hidden_night, discovered, is_hidden=lambda site: True)
        assert changes == []
        baseline = Changes(previous_run="1", not_compared=hidden).baseline(hidden_night)
    changes, _ = compare(baseline, [site("a", [0, 100])], discovered)
    assert changes == ["a: arm turned from 90° to 100°"]
