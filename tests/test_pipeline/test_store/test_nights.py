"""Passing faults of the inputs, which must cost the store nothing."""

import shutil
from pathlib import Path

import numpy as np
import pytest

from pipeline.store.plan import plan_update
from tests.commands import run
from tests.lidar_files import CRS, EAST, NORTH, cut, opened, patch, scatter, write_las

POINT_START_BYTE, COUNT_BYTE = 96, 107


@pytest.fixture
def tiles(tmp_path):
    write_las(tmp_path / "tiles" / "a.las", scatter(1000))
    write_las(tmp_path / "tiles" / "disk" / "2024" / "b.las", scatter(500, 1, EAST + 100))
    return tmp_path / "tiles"


@pytest.fixture
def night(tiles, tmp_path):
    def run_night(*inputs):
        with opened(*inputs or [tiles], store=tmp_path / "store", crs=CRS, nightly=True) as archive:
            return archive

    return run_night


def names(changes):
    return [Path(change.name).name for change in changes]


@pytest.mark.parametrize("leftover", [None, ".keep", "README.txt"])
def test_an_empty_sub_folder_keeps_its_tiles_until_it_is_deleted(tiles, night, tmp_path, leftover):
    night()
    shutil.rmtree(tiles / "disk" / "2024")
    if leftover:
        (tiles / "disk" / leftover).write_text("Not mounted.")
    assert not plan_update([tiles], tmp_path / "store").removed or leftover == "README.txt"
    for _ in range(2):
        archive = night()
        (skipped,) = archive.skipped
        assert archive.n_points == 1500 and not archive.changes.removed
        assert skipped.file.endswith("b.las") and f"{tiles / 'disk'}: it holds no" in skipped.reason
    assert run("ingest", tiles, "--store", tmp_path / "store").exit_code == 3
    shutil.rmtree(tiles / "disk")
    assert names(night().changes.removed) == ["b.las"]


def test_a_tile_moved_out_of_its_folder_is_not_missed(tiles, night):
    night()
    (tiles / "disk" / "2024" / "b.las").rename(tiles / "b.las")
    archive = night()
    assert archive.n_points == 1500 and not archive.skipped and not archive.warnings


def write_text(path, points):
    np.savetxt(path, np.column_stack([points[axis] for axis in "xyz"]), "%.2f")


@pytest.mark.parametrize("fault", ["header", "unfinished header", "blank", "half blank", "hole"])
def test_a_tile_that_is_being_replaced_keeps_its_points(tiles, night, fault):
    path = write_las(tiles / ("c.laz" if "header" in fault else "c.las"), scatter(1000, 2))
    night()
    data = write_las(path, scatter(1000, 3)).read_bytes()
    start = int.from_bytes(data[POINT_START_BYTE : POINT_START_BYTE + 4], "little")
    if "header" in fault:
        cut(path, start)
        patch(path, COUNT_BYTE, "<I", 1000 * (fault == "header"))
    else:
        first, last = {"blank": (0, 1000), "half blank": (900, 1000), "hole": (300, 500)}[fault]
        patch(path, start + 28 * first, f"{28 * (last - first)}x")
    archive = night()
    assert archive.n_points == 2500 and not archive.changes.changed
    assert "stored from it earlier are kept" in archive.skipped[0].reason
    path.write_bytes(data)
    archive = night()
    assert names(archive.changes.changed) == [path.name] and not archive.skipped


@pytest.mark.parametrize(("name", "left"), [("c.laz", 400), ("c.xyz", 900)])
def test_a_shrunken_tile_is_suspect_until_it_has_stayed_so(tiles, night, name, left):
    def write(count):
        (write_text if name == "c.xyz" else write_las)(tiles / name, scatter(1000, 2)[:count])

    write(1000)
    night()
    for count, is_suspect, used in [
        (left, True, 1000),
        (1000, False, 1000),
        (left - 1, True, 1000),
        (left, True, 1000),
        (left, False, left),
    ]:
        write(count)
        archive = night()
        assert names(archive.changes.suspect) == [name] * is_suspect
        assert (archive.n_points, len(archive.skipped)) == (1500 + used, is_suspect)
    assert names(archive.changes.changed) == [name]


def test_a_night_drops_its_own_old_tiles_but_none_ingested_by_hand(tiles, night, tmp_path):
    store, own = tmp_path / "store", write_las(tmp_path / "old" / "c.las", scatter(10))
    night(tiles, own.parent)
    run("ingest", write_las(tmp_path / "by_hand.las", scatter(7)), "--store", store)
    assert names(plan_update([tiles], store).removed) == ["c.las"]
    archive = night()
    assert (archive.n_points, names(archive.changes.removed)) == (1500, ["c.las"])
    with opened(store) as whole:
        assert whole.n_points == 1507


def test_the_blocks_of_a_diagonal_strip_are_those_with_points(tmp_path):
    points = scatter(100_000)
    along = np.linspace(0, 14_000, len(points)).round(2)
    points["x"] += along
    points["y"] += along
    with opened(write_las(tmp_path / "strip.las", points)) as archive:
        blocks = archive.occupied_blocks(500)
    assert set(blocks) == set(zip(points["x"] // 500, points["y"] // 500, strict=True))
    assert (EAST // 500, NORTH // 500) in blocks
