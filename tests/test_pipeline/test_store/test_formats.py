"""What format 2 keeps, and stores of format 1."""

import datetime
import pickle
import shutil
import struct
from pathlib import Path

import laspy
import msgspec
import numpy as np
import pytest

from pipeline.store.manifest import Sealed
from tests.commands import run
from tests.lidar_files import (
    CRS,
    EAST,
    EVERYWHERE,
    NORTH,
    assert_same_points,
    crop,
    opened,
    patch,
    read_all,
    scatter,
    write_las,
)

# Version 0.1.0 made `store` from `tiles`, with `mcda ingest /tmp/tiles --store store`. The tiles
# are `scatter(200, 0)` with colour and times, and `scatter(50, 1, EAST + 100)` as a table.
FORMAT_1 = Path(__file__).with_name("format_1")
MAY_2021, DAY_IN_MAY = 306_234_562.0, datetime.date(2021, 5, 28)
DAY_OF_YEAR_BYTE = 90


def with_fields(path, **fields):
    data = laspy.read(path)
    for name, values in fields.items():
        data[name] = np.broadcast_to(values, len(data)).copy()
    data.write(path)
    return path


@pytest.mark.parametrize("point_format", [2, 3, 7, 8])
@pytest.mark.parametrize("suffix", ["las", "laz"])
def test_colour_stays_with_its_point(tmp_path, point_format, suffix):
    points = scatter(9000)
    path = write_las(tmp_path / f"a.{suffix}", points, point_format=point_format)
    shade = points["intensity"]
    with opened(with_fields(path, red=shade, green=shade // 2, blue=65535 - shade)) as archive:
        found = archive.read_window(EAST, NORTH, EAST + 70, NORTH + 70)
        assert archive.tiles[0].has_color and archive.tiles[0].has_intensity
    shade = found.intensity
    np.testing.assert_array_equal(
        [found.red, found.green, found.blue], [shade, shade // 2, 65535 - shade]
    )


@pytest.mark.parametrize("point_format", [1, 3])
def test_a_constant_is_no_record(tmp_path, point_format):
    points = scatter(100)
    points["intensity"] = 255
    with opened(write_las(tmp_path / "a.laz", points, point_format=point_format)) as archive:
        assert not archive.tiles[0].has_color and not archive.tiles[0].has_intensity
        assert not archive.read_window(*EVERYWHERE).green.any()


@pytest.mark.parametrize("limits", [(0, 1), (-25, -3), (-2048, 2047), (0, 1e7)])
def test_a_table_keeps_any_range_of_intensity(tmp_path, limits):
    points, intensity = scatter(100), np.linspace(*limits, 100)
    rows = np.column_stack([points["x"], points["y"], points["z"], intensity])
    np.savetxt(tmp_path / "a.csv", rows, delimiter=",", header="x,y,z,intensity", comments="")
    with opened(tmp_path / "a.csv", crs=CRS) as archive:
        found = archive.read_window(*EVERYWHERE).intensity
        assert not archive.warnings
    np.testing.assert_array_equal(np.sort(found), intensity.astype(np.float32), strict=True)


@pytest.mark.parametrize("point_format", [1, 6])
@pytest.mark.parametrize(
    ("time", "year", "expected"),
    [
        (MAY_2021, 2023, (DAY_IN_MAY, "gps")),
        (-1e8, 2023, (datetime.date(2008, 7, 13), "gps")),
        (528_532.6, 2023, (datetime.date(2023, 2, 1), "header")),
        (5e9, 2023, (datetime.date(2023, 2, 1), "header")),
        (np.nan, 0, (None, None)),
        (0.0, 1970, (None, None)),
    ],
)
def test_the_date_of_flight(tmp_path, point_format, time, year, expected):
    path = write_las(tmp_path / "a.laz", scatter(100), point_format=point_format)
    patch(with_fields(path, gps_time=time), DAY_OF_YEAR_BYTE, "<2H", 32, year)
    with opened(path) as archive:
        assert (archive.tiles[0].date, archive.tiles[0].date_source) == expected


@pytest.mark.parametrize("point_format", [1, 6])
def test_a_tile_flown_on_two_days_has_that_of_most_points(tmp_path, point_format):
    path = write_las(tmp_path / "a.laz", scatter(160_000), point_format=point_format)
    times = np.where(np.arange(160_000) < 40_000, MAY_2021 - 1e7, MAY_2021)
    with opened(with_fields(path, gps_time=times)) as archive:
        assert archive.tiles[0].date == DAY_IN_MAY


def test_a_window_comes_tile_by_tile_in_bounded_pieces(tmp_path):
    tiles = {"a": scatter(150_000), "b": scatter(100, east=EAST + 50)}
    for name, points in tiles.items():
        write_las(tmp_path / f"{name}.las", points)
    box = (EAST + 5.001, NORTH + 5.001, EAST + 95.001, NORTH + 95.001)
    with opened(tmp_path) as archive:
        pieces = list(archive.read_tiles(box))
    assert all(0 < len(points) <= 65_536 for _, points in pieces)
    for name, points in tiles.items():
        own = [piece for tile, piece in pieces if Path(tile.name).stem == name]
        assert_same_points(pickle.loads(pickle.dumps(own[0].concatenate(own))), crop(points, box))


@pytest.fixture
def old(tmp_path):
    """A copy of the store of format 1, whose manifest names the copies of its tiles."""
    shutil.copytree(FORMAT_1, tmp_path, dirs_exist_ok=True)
    path = tmp_path / "store" / "manifest.json"
    body = bytes(msgspec.json.decode(path.read_bytes(), type=Sealed).body)
    moved = body.replace(b'"/tmp/tiles', f'"{tmp_path}/tiles'.encode())
    path.write_bytes(msgspec.json.encode(Sealed.of(msgspec.Raw(moved))))
    return tmp_path / "store", tmp_path / "tiles"


def old_points():
    return np.concatenate([scatter(200, 0), scatter(50, 1, EAST + 100)])


def test_a_store_of_format_1_opens_whole_without_its_tiles(old):
    store, tiles = old
    shutil.rmtree(tiles)
    for inputs, options in [(store, {}), (tiles, {"store": store}), (store, {})]:
        with opened(inputs, **options) as archive:
            assert archive.crs_name == CRS and archive.tiles[0].date is None
            assert_same_points(archive.read_window(*EVERYWHERE), old_points())


def test_a_store_of_format_1_gains_colour_and_dates_from_its_tiles(old):
    store, tiles = old
    with opened(tiles, store=store) as archive:
        assert (archive.changes.unchanged, archive.changes.changed) == (2, [])
        assert archive.tiles[0].date == DAY_IN_MAY and archive.tiles[0].has_color
    assert_same_points(read_all(store), old_points())
    assert len([path for path in (store / "tiles").iterdir() if path.is_dir()]) == 2


def test_a_damaged_tile_of_format_1_is_rebuilt(old):
    store, _ = old
    for shard in store.glob("tiles/*/c.0.0"):
        shard.write_bytes(struct.pack("<Q", 0))
    assert_same_points(read_all(store), old_points())
    assert run("check", store).exit_code == 0
