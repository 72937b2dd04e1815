"""Works that only the ground's tone shows, on maps that are drawn by hand and need no model."""

import numpy as np
import pytest

from pipeline.cluster import Execution, open_cluster
from pipeline.streets.changes.surveys import Terms, compare_surveys
from pipeline.streets.findings import Findings
from pipeline.streets.model import MAP_CELL
from pipeline.streets.street_map import BLOCK_SIZE, COVER, SEEN, MapBlock, Square, StreetMap
from tests.street_results import make_link, make_site

BLOCK, SIDE = Square(0, 0), round(BLOCK_SIZE)
PAVING, GRASS = 70, 170


def meadow(seed):
    """A picture, north by east, with a street along y = 100."""
    picture = np.random.default_rng(seed).normal(GRASS, 15, (SIDE, SIDE))
    picture[97:103] = PAVING
    return picture


def survey(picture, sites=(), links=()):
    ones = np.ones((round(SIDE / MAP_CELL),) * 2)
    north = (np.arange(len(ones))[:, None] + 0.5) * MAP_CELL
    layers = {
        "street": ones * np.exp(-(((north - 100) / 3) ** 2)),
        "seen": ones * SEEN,
        "toned": ones,
        "elevation": ones,
        "raised": ones * 0,
        "picture": picture,
    }
    street_map = StreetMap([MapBlock.pack(BLOCK, MAP_CELL, layers)])
    return Findings(sites=sites, links=links, profiles=[], street_map=street_map, warnings=[])


def changes_between(before, after):
    with open_cluster(Execution(workers=1)) as cluster:
        return compare_surveys(before, after, Terms(unit_m=1, blocks=[BLOCK]), cluster).changes


@pytest.mark.parametrize("gap", [PAVING, COVER], ids=["yard", "tree"])
def test_a_new_street_is_followed_across_ground_that_cannot_show_it(gap):
    before, after = meadow(0), meadow(1)
    after[103:153, 157:163] = PAVING
    before[120:136, 150:170] = after[120:136, 150:170] = gap
    (change,) = changes_between(survey(before), survey(after))
    assert change.change == "appeared" and change.length > 25
    assert (change.x, change.y) == pytest.approx((160, 128), abs=5)


def test_a_paved_drive_or_two_is_no_street():
    after = meadow(1)
    after[103:113, 157:163] = after[140:150, 157:163] = PAVING
    assert not changes_between(survey(meadow(0)), survey(after))


def test_a_few_returns_from_the_floor_of_a_wood_make_no_street():
    before, after = meadow(0), meadow(1)
    after[103:153, 157:163] = PAVING
    for picture in (before, after):
        in_view = picture[105::4, ::2].copy()
        picture[105:] = COVER
        picture[105::4, ::2] = in_view
    assert not changes_between(survey(before), survey(after))


def test_a_change_is_placed_by_the_nearest_site():
    sites = make_site("far", 0, 100), make_site("near", 300, 100)
    after = meadow(1)
    after[97:103, 200:250] = GRASS
    links = [make_link(*sites)]
    (change,) = changes_between(survey(meadow(0), sites, links), survey(after, sites, links))
    assert (change.change, change.site, change.link) == ("vanished", "near", links[0].id)
