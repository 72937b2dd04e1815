"""Tiles inside zip and gzip, and Entwine's octrees."""

import gzip
import json
import shutil
import struct
import zipfile

import numcodecs
import numpy as np
import pyproj
import pytest

from pipeline.errors import InputError
from pipeline.inputs import packed
from pipeline.inputs.sources import find_sources
from tests.lidar_files import (
    CRS,
    EAST,
    EVERYWHERE,
    NORTH,
    assert_same_points,
    load,
    opened,
    read_all,
    scatter,
    write_las,
)
from tests.packing import served, zipped

POINTS = scatter(400)


@pytest.fixture
def tile(tmp_path_factory):
    folder = tmp_path_factory.mktemp("plain")
    return lambda points, name="a.laz": write_las(folder / name, points).read_bytes()


def test_packed_tiles_among_plain_ones(tmp_path, tile):
    write_las(tmp_path / "a.laz", POINTS[:100])
    (tmp_path / "b.las.GZ").write_bytes(gzip.compress(tile(POINTS[100:200], "b.las")))
    members = {
        "été/c.laz": tile(POINTS[200:300]),
        "..\\windows\\d.laz": tile(POINTS[300:]),
        "__MACOSX/._c.laz": b"\0",
        "notes.pdf": b"",
    }
    (tmp_path / "e.ZIP").write_bytes(zipped(members))
    assert_same_points(read_all(tmp_path), POINTS)
    assert_same_points(read_all(tmp_path / "e.ZIP"), POINTS[200:])
    for inner in ("été", "été/c.laz", "été/*.laz"):
        assert_same_points(read_all(tmp_path / "e.ZIP" / inner), POINTS[200:300])
    with served(tmp_path) as (url, _):
        assert_same_points(read_all(url), POINTS)


def test_packed_tables(tmp_path):
    (tmp_path / "a.csv.gz").write_bytes(gzip.compress(b"1,2\n") + gzip.compress(b"3,4\n"))
    (tmp_path / "b.zip").write_bytes(zipped({"b.csv": b"5,6\n"}))
    assert load(tmp_path)[0].tolist() == [[1, 2], [3, 4], [5, 6]]


def test_a_store_follows_a_zip_and_is_rebuilt_from_it(tmp_path, tile):
    path, store = tmp_path / "all.zip", tmp_path / "store"
    first = tile(POINTS[:100])
    path.write_bytes(zipped({"a.laz": first, "b.laz": tile(POINTS[100:200])}))
    read_all(path, store=store)
    path.write_bytes(zipped({"a.laz": first, "b.laz": tile(POINTS[100:])}))
    with opened(path, store=store) as archive:
        assert [change.name for change in archive.changes.changed] == [f"{path}/b.laz"]
    for shard in store.glob("tiles/*/c.*"):
        shard.unlink()
    assert_same_points(read_all(store), POINTS)
    path.write_bytes(path.read_bytes()[:-100])
    with opened(path, store=store) as archive:
        assert "cut short" in archive.skipped[0].reason
        assert_same_points(archive.read_window(*EVERYWHERE), POINTS)


def understated(content):
    """A zip whose directory claims far less than it holds."""
    data = bytearray(zipped({"b.xyz": content}))
    struct.pack_into("<I", data, data.rindex(b"PK\1\2") + 24, 1000)
    return data


def encrypted():
    data = bytearray(zipped({"b.xyz": b"1 2 3"}))
    data[data.rindex(b"PK\1\2") + 8] |= 1
    return data


BOMB = b"0 0 0\n" * 400_000
REFUSED = {
    "b.zip": (zipped({"b.xyz": BOMB}), "expands to over 100 times"),
    "many.zip": (zipped({f"{n}.xyz": BOMB[:600_000] for n in range(4)}), "expands to over"),
    "b.xyz.gz": (gzip.compress(BOMB), "expands to over 100 times"),
    "lying.zip": (understated(BOMB), "damaged"),
    "nested.zip": (zipped({"inner.zip": zipped({"b.xyz": b"1 2 3"})}), "within an archive"),
    "nested_gzip.zip": (zipped({"b.xyz.gz": gzip.compress(b"1 2 3")}), "within an archive"),
    "b.zip.gz": (gzip.compress(zipped({"b.xyz": b"1 2 3"})), "within an archive"),
    "bzip2.zip": (zipped({"b.xyz": b"1 2 3"}, zipfile.ZIP_BZIP2), "bzip2"),
    "secret.zip": (encrypted(), "encrypted"),
    "scan.zip": (zipped({"b.e57": b"1"}), "convert it"),
    "array.zip": (zipped({"b.zarr/zarr.json": b"{}"}), "unpack it"),
    "short.xyz.gz": (gzip.compress(b"1 2 3\n")[:-4], "cut short"),
    "plain.xyz.gz": (b"1 2 3\n", "no gzip"),
}


@pytest.mark.parametrize("name", REFUSED)
def test_an_archive_that_cannot_be_read_is_named(tmp_path, monkeypatch, name):
    monkeypatch.setattr(packed, "ANY_EXPANSION_BYTES", 1 << 20)
    content, cause = REFUSED[name]
    write_las(tmp_path / "a.laz", POINTS)
    (tmp_path / name).write_bytes(content)
    with opened(tmp_path) as archive:
        (skipped,) = archive.skipped
        assert name in skipped.file and cause in skipped.reason
        assert archive.n_points == len(POINTS)


def write_entwine(folder, data_type):
    """A root and two children, of which one has a page of the hierarchy to itself."""
    is_east = POINTS["x"] >= EAST + 50
    is_root = POINTS["y"] >= NORTH + 50
    nodes = {"0-0-0-0": is_root, "1-0-0-0": ~is_root & ~is_east, "1-1-0-0": ~is_root & is_east}
    shifts = {"x": EAST, "y": NORTH, "z": 0}
    schema = [
        {"name": a.upper(), "type": "signed", "size": 4, "scale": 0.01, "offset": shifts[a]}
        if a in shifts
        else {"name": a.title().replace("_", ""), "type": "unsigned", "size": 2}
        for a in POINTS.dtype.names
    ]
    for name in ("ept-data", "ept-hierarchy", "ept-sources"):
        (folder / name).mkdir(parents=True)
    for key, chosen in nodes.items():
        points = POINTS[chosen]
        if data_type == "laszip":
            write_las(folder / "ept-data" / f"{key}.laz", points, crs=None)
            continue
        columns = [
            np.rint((points[a] - shifts[a]) * 100).astype("i4")
            if a in shifts
            else points[a].astype("u2")
            for a in POINTS.dtype.names
        ]
        data = np.rec.fromarrays(columns).tobytes()
        if data_type == "binary":
            (folder / "ept-data" / f"{key}.bin").write_bytes(data)
        else:
            (folder / "ept-data" / f"{key}.zst").write_bytes(numcodecs.Zstd().encode(data))
    counts = {key: int(chosen.sum()) for key, chosen in nodes.items()}
    pages = {"0-0-0-0": counts | {"1-1-0-0": -1, "1-1-1-0": 0}, "1-1-0-0": {"1-1-0-0": 9}}
    for key, page in pages.items():
        (folder / "ept-hierarchy" / f"{key}.json").write_text(json.dumps(page))
    description = {
        "bounds": [EAST, NORTH, 0, EAST + 100, NORTH + 100, 100],
        "dataType": data_type,
        "schema": schema,
        "srs": {"wkt": pyproj.CRS(CRS).to_wkt()},
    }
    (folder / "ept.json").write_text(json.dumps(description))
    return folder


@pytest.mark.parametrize("data_type", ["laszip", "binary", "zstandard"])
def test_entwine(tmp_path, data_type):
    folder = write_entwine(tmp_path / "city", data_type)
    for given in (folder / "ept.json", folder, tmp_path):
        assert_same_points(read_all(given), POINTS)
    with opened(folder) as archive:
        assert archive.crs_name == CRS
    *_, east = find_sources([folder]).sources.values()
    assert east.box == (EAST + 50, NORTH, EAST + 100, NORTH + 50)
    with served(tmp_path, lambda request: "." not in request.path and 403) as (url, _):
        assert_same_points(read_all(f"{url}/city?sig=1"), POINTS)


def test_entwine_with_parts_missing(tmp_path):
    folder = write_entwine(tmp_path, "laszip")
    (folder / "ept-data" / "1-0-0-0.laz").unlink()
    with opened(folder) as archive:
        assert [item.file for item in archive.skipped] == [f"{folder}/ept-data/1-0-0-0.laz"]
    shutil.rmtree(folder / "ept-hierarchy")
    with pytest.raises(InputError, match=r"0-0-0-0\.json is missing"):
        read_all(folder / "ept.json")
