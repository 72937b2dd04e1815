"""LAS and LAZ files that are sound, damaged or absurd."""

import resource
import struct
import subprocess
import sys

import laspy
import numpy as np
import pytest

from pipeline.inputs.readers import laz
from tests.commands import run
from tests.lidar_files import (
    EAST,
    NORTH,
    assert_same_points,
    check,
    crop,
    cut,
    opened,
    patch,
    problems,
    read_all,
    scatter,
    write_in_chunks,
    write_las,
)

COUNT_AT, LONG_COUNT_AT, SCALES_AT, BOUNDS_AT = 107, 247, 131, 179


def with_count(path, count, point_format):
    if point_format > 5:
        return patch(path, LONG_COUNT_AT, "<Q", count)
    return patch(path, COUNT_AT, "<I", count)


def first_point_at(path):
    return struct.unpack_from("<I", path.read_bytes(), 96)[0]


@pytest.mark.parametrize("suffix", ["las", "laz"])
@pytest.mark.parametrize("point_format", range(11))
def test_every_point_format(tmp_path, point_format, suffix):
    points = scatter(500, seed=point_format)
    path = write_las(tmp_path / f"a.{suffix}", points, point_format=point_format)
    assert_same_points(read_all(path), points)


@pytest.mark.parametrize("point_format", [1, 6])
def test_chunks_too_large_to_decode_at_once_are_streamed(tmp_path, monkeypatch, point_format):
    monkeypatch.setattr(laz, "_BATCH_BYTES", 1000)
    points = scatter(60_000)
    path = write_las(tmp_path / "a.laz", points, point_format=point_format)
    assert_same_points(read_all(path), points)
    assert "promises 59000 points" in problems(with_count(path, 59_000, point_format))


@pytest.mark.parametrize("lost_bytes", [28, 14])
def test_header_count_too_high(tmp_path, lost_bytes):
    path = cut(write_las(tmp_path / "a.las", scatter(100)), -lost_bytes)
    assert problems(path) == "header promises 100 points, file holds 99"


def test_header_count_zero_with_points_present(tmp_path):
    points = scatter(100)
    path = with_count(write_las(tmp_path / "a.las", points), 0, 1)
    assert_same_points(read_all(path), points)
    assert "promises 0 points, file holds 100" in problems(path)


@pytest.mark.parametrize("claimed", [0, 100, 59_990, 60_010, 200_000])
@pytest.mark.parametrize("point_format", [1, 6])
def test_wrong_count_in_laz(tmp_path, point_format, claimed):
    path = write_las(tmp_path / "a.laz", scatter(60_000), point_format=point_format)
    (report,) = check(with_count(path, claimed, point_format))
    assert report["status"] == "skipped" and f"promises {claimed} points" in report["problems"][0]


@pytest.mark.parametrize(("suffix", "point_format"), [("las", 1), ("laz", 1), ("laz", 6)])
def test_header_bounds_wrong(tmp_path, suffix, point_format):
    points = scatter(1000)
    path = write_las(tmp_path / f"a.{suffix}", points, point_format=point_format)
    patch(path, BOUNDS_AT, "48x")
    with opened(path) as archive:
        assert_same_points(archive.read_window(EAST, NORTH, EAST + 100, NORTH + 100), points)
        assert "header's bounds differ" in archive.warnings[0]


def test_header_bounds_off_by_rounding(tmp_path):
    points = scatter(100)
    east = points["x"].max()
    with opened(patch(write_las(tmp_path / "a.las", points), BOUNDS_AT, "<d", east - 0.004)) as got:
        assert len(got.read_window(east - 0.002, 0, east + 1, 1e7)) == 1 and not got.warnings


@pytest.mark.parametrize("point_format", [1, 6])
def test_damage_inside_laz_never_gives_stray_points(tmp_path, point_format):
    points = scatter(5000)
    sound = write_las(tmp_path / "sound.laz", points, point_format=point_format)
    data, start = sound.read_bytes(), first_point_at(sound) + 100
    rng = np.random.default_rng(0)
    for number in range(40):
        changed, place = bytearray(data), rng.integers(start, len(data) - 2000)
        changed[place : place + 512] = rng.bytes(512) if number % 2 else bytes(512)
        (tmp_path / f"{number:02}.laz").write_bytes(changed)
    *damaged, reference = check(tmp_path)
    assert all(report["status"] == "skipped" for report in damaged[::2])  # the holes
    for report in damaged:
        if report["status"] == "skipped":
            assert "damaged" in report["problems"][0]
        else:
            assert report["bounds"] == pytest.approx(reference["bounds"], abs=1)


def test_windows_across_two_files_of_uneven_chunks(tmp_path):
    halves = [scatter(20_000, seed, east=EAST + 5000 * seed, size=5000) for seed in (0, 1)]
    for number, (points, edges) in enumerate(zip(halves, ([1, 700, 9000], [15_000]), strict=True)):
        write_in_chunks(tmp_path / f"{number}.copc.laz", np.split(points, edges))
    box = (EAST + 4000.001, NORTH + 1000.001, EAST + 6000.001, NORTH + 3000.001)
    with opened(tmp_path) as archive:
        assert_same_points(archive.read_window(*box), crop(np.concatenate(halves), box))


def test_empty_and_zero_byte_files_do_not_stop_the_rest(tmp_path):
    points = scatter(100)
    write_las(tmp_path / "good.laz", points)
    for name, point_format in [("empty.las", 1), ("empty.laz", 1), ("empty6.laz", 6)]:
        write_las(tmp_path / name, points[:0], point_format=point_format)
    (tmp_path / "none.laz").touch()
    (tmp_path / "random.laz").write_bytes(np.random.default_rng(0).bytes(5000))
    with opened(tmp_path) as archive:
        assert archive.n_points == 100 and archive.bounds[0] == points["x"].min()
        none, random = (item.reason for item in archive.skipped)
    assert "no bytes" in none and "not a LAS or LAZ file" in random
    assert run("ingest", tmp_path, "--store", tmp_path / "store").exit_code == 3
    assert run("check", tmp_path).exit_code == 3


def test_absurd_headers_are_refused_under_a_memory_cap(tmp_path):
    def tile(name, point_format=1):
        return write_las(tmp_path / name, scatter(1000), point_format=point_format)

    def table_at(path):
        return struct.unpack_from("<q", path.read_bytes(), first_point_at(path))[0]

    def chunk_size_at(path):
        with laspy.open(path) as reader:
            return path.read_bytes().index(reader.header.vlrs.get("LasZipVlr")[0].record_data) + 12

    most = 2**32 - 2
    layered, table, sized = tile("layer.laz", 6), tile("table.laz"), tile("sized.laz")
    causes = {
        with_count(tile("count.las"), most, 1): "file holds 1000",
        with_count(tile("count.laz"), 10**9, 1): "promises 1000000000",
        with_count(tile("count6.laz", 6), 2**62, 6): "limit",
        patch(tile("scale.las"), SCALES_AT, "<d", 1e300): "limit",
        patch(tile("nan.las"), SCALES_AT, "<d", np.nan): "scales and offsets",
        patch(tile("records.las"), 100, "<I", most): "variable-length records",
        patch(tile("start.las"), 96, "<I", most): "header is damaged",
        patch(tile("size.las"), 105, "<H", 0): "damaged",
        patch(table, table_at(table) + 4, "<I", most): "chunk table",
        patch(layered, first_point_at(layered) + 8 + 30 + 4, "<I", most): "damaged",
        with_count(patch(sized, chunk_size_at(sized), "<I", most), 10**9, 1): "ends early",
    }
    patch(tile("extent.laz"), BOUNDS_AT, "<6d", *[1e300, -1e300] * 3)
    outcome = subprocess.run(
        [sys.executable, "-m", "pipeline.cli", "ingest", tmp_path, "--store", tmp_path / "store"],
        preexec_fn=lambda: resource.setrlimit(resource.RLIMIT_DATA, (2 << 30, 2 << 30)),
        capture_output=True,
        text=True,
    )
    assert outcome.returncode == 3 and "1,000 points in 1 tile" in outcome.stderr, outcome.stderr
    for path, cause in causes.items():
        (line,) = (line for line in outcome.stderr.splitlines() if f"{path}:" in line)
        assert cause in line
