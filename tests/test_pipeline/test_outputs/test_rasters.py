import zlib
from base64 import b64decode

import numpy as np
import pytest

from pipeline.outputs import rasters
from pipeline.streets.street_map import BUILDING, SHADES, MapBlock, Square, StreetMap
from tests.street_results import make_map

HOUSE = (-64, 192, 0, 256)
CLOSE_UPS = [(x, 230, x + 52, 282) for x in range(-90, 900)]


def unpack(patch):
    *frame, packed = patch.split()
    west, south, cell, columns, rows = map(int, frame)
    codes = np.frombuffer(zlib.decompress(b64decode(packed)), np.uint8)
    return west, south, cell, codes.reshape(rows, columns)


@pytest.mark.parametrize(("budget", "finest"), [(3e6, 1), (1e6, 1), (2e5, 2), (5e4, 2), (5e3, 2)])
def test_a_map_keeps_to_its_budget_and_its_places(monkeypatch, budget, finest):
    monkeypatch.setattr(rasters, "MAP_BUDGET", int(budget))
    street_map = make_map((-320, 0, 960, 1280), [HOUSE])
    patches = rasters.pack_map(street_map, CLOSE_UPS)
    assert sum(map(len, patches)) <= 1.05 * budget
    unpacked = [unpack(patch) for patch in patches]
    assert len(patches) >= len(street_map.blocks)
    assert min(cell for _, _, cell, _ in unpacked) == finest
    for west, south, cell, codes in unpacked:
        y, x = (np.indices(codes.shape) + 0.5) * cell
        x, y = x + west, y + south
        is_house = (HOUSE[0] < x) & (x < HOUSE[2]) & (HOUSE[1] < y) & (y < HOUSE[3])
        is_edge = (abs(x - HOUSE[0]) < cell / 2) | (abs(x - HOUSE[2]) < cell / 2)
        assert ((codes == BUILDING) == is_house)[~is_edge].all()
        assert codes[~is_house & ~is_edge].min() >= SHADES


def test_the_pictured_box_passes_over_empty_pixels_and_blocks():
    empty, spot = np.zeros((2, 320, 320))
    spot[10:21, 100:201] = SHADES
    layers = {(-5, 9): empty, (0, 0): spot, (1, 0): empty, (2, 1): spot}
    blocks = [MapBlock.pack(Square(*at), 2.0, {"picture": codes}) for at, codes in layers.items()]
    assert rasters.pictured_box(StreetMap(blocks)) == (100, 10, 840, 340)
    assert rasters.pictured_box(StreetMap(blocks[:1])) is None
