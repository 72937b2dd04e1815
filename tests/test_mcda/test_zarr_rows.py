import pickle

import numcodecs
import numpy as np
import pytest
import zarr
from zarr.codecs import BloscCodec, Crc32cCodec, GzipCodec, TransposeCodec

from mcda.clouds.zarr_rows import ZarrRows
from mcda.errors import DataError

ROWS = np.random.default_rng(0).normal(size=(103, 5)) * 100
LAYOUTS = {
    "default": {},
    "raw": {"compressors": None},
    "split columns": {"chunks": (20, 2)},
    "single columns": {"chunks": (20, 1)},
    "wider than the array": {"chunks": (20, 8)},
    "blosc": {"compressors": BloscCodec(), "dtype": "f4"},
    "gzip": {"compressors": GzipCodec(), "dtype": "i4"},
    "checksum": {"compressors": [GzipCodec(), Crc32cCodec()]},
    "transposed": {"filters": [TransposeCodec(order=(1, 0))]},
    "big-endian": {"serializer": {"name": "bytes", "configuration": {"endian": "big"}}},
    "shards": {"chunks": (10, 5), "shards": (20, 5)},
    "index first": {"chunks": (10, 5), "shards": {"shape": (20, 5), "index_location": "start"}},
    "NaN fill": {"fill_value": np.nan},
    "fill of one": {"fill_value": 1, "dtype": "i4"},
    "no fill": {"zarr_format": 2, "fill_value": None},
    "format 2, blosc": {"zarr_format": 2, "compressors": numcodecs.Blosc()},
    "format 2": {"zarr_format": 2},
    "format 2, big-endian": {"zarr_format": 2, "dtype": ">f8", "compressors": numcodecs.Zlib()},
    "format 2, Fortran": {"zarr_format": 2, "order": "F"},
    "format 2, filtered": {"zarr_format": 2, "dtype": "i4", "filters": numcodecs.Delta("i4")},
}


def write(folder, layout, rows=ROWS):
    options = {"chunks": (20, 5), "dtype": "f8"} | LAYOUTS[layout]
    array = zarr.create_array(folder, name="in/group", shape=rows.shape, **options)
    array[:] = rows
    return array


def second_chunk(folder, array):
    return folder / "in/group" / array.metadata.encode_chunk_key((1, 0))


@pytest.mark.parametrize("layout", LAYOUTS)
def test_rows_are_those_that_zarr_reads(tmp_path, layout):
    array = write(tmp_path, layout)
    read = pickle.loads(pickle.dumps(ZarrRows(array)))
    for start, stop in [(0, 103), (20, 40), (7, 8), (33, 101), (100, 103), (5, 5)]:
        np.testing.assert_array_equal(read(start, stop), array[start:stop])


@pytest.mark.parametrize("layout", LAYOUTS)
def test_an_absent_or_short_chunk_is_an_error(tmp_path, layout):
    array = write(tmp_path, layout)
    path, read = second_chunk(tmp_path, array), ZarrRows(array)
    data = path.read_bytes()
    for size in (len(data) // 2, 0):
        path.write_bytes(data[:size])
        with pytest.raises(DataError, match="Zarr array"):
            read(0, 103)
    path.unlink()
    with pytest.raises(DataError, match=f"{array.metadata.encode_chunk_key((1, 0))} .* missing"):
        read(0, 103)
    np.testing.assert_array_equal(read(0, 20), array[:20])


@pytest.mark.parametrize("layout", ["shards", "index first"])
def test_a_chunk_absent_from_its_shard_is_an_error(tmp_path, layout):
    rows = ROWS.copy()
    rows[30:40] = 0  # Zarr leaves out a chunk that holds only the fill value
    with pytest.raises(DataError, match=r"\(1, 0\) of the shard c/1/0 .* row 30"):
        ZarrRows(write(tmp_path, layout, rows))(0, 103)


def test_a_chunk_of_another_shape_is_an_error(tmp_path):
    array = write(tmp_path, "default")
    for rows in (ROWS[:19], ROWS[:21]):
        second_chunk(tmp_path, array).write_bytes(numcodecs.Zstd().encode(rows))
        with pytest.raises(DataError, match="Rows 20 to 40"):
            ZarrRows(array)(20, 40)


def test_an_array_in_memory():
    array = zarr.create_array({}, shape=(30, 5), chunks=(10, 5), dtype="f8")
    array[:20] = ROWS[:20]
    np.testing.assert_array_equal(ZarrRows(array)(0, 20), ROWS[:20])
    with pytest.raises(DataError, match="c/2/0"):
        ZarrRows(array)(0, 30)


@pytest.mark.parametrize("fill", [0, 1, np.nan])
def test_a_written_chunk_of_fill_values_is_read(fill):
    options = {"chunks": (10,), "fill_value": fill, "config": {"write_empty_chunks": True}}
    values = np.full(30, float(fill))
    read = ZarrRows(zarr.create_array({}, data=values, **options))
    np.testing.assert_array_equal(read(5, 30), values[5:])


def test_a_relative_path_keeps_its_meaning_in_another_directory(tmp_path, monkeypatch):
    for name, rows in (("own", ROWS), ("other", -ROWS), ("short", ROWS[:50])):
        zarr.create_array(tmp_path / name / "cloud.zarr", data=rows)
    monkeypatch.chdir(tmp_path / "own")
    array = zarr.open_array("cloud.zarr")
    sent = pickle.dumps(ZarrRows(array))
    monkeypatch.chdir(tmp_path / "other")
    np.testing.assert_array_equal(pickle.loads(sent)(0, 103), ROWS)
    for elsewhere in (tmp_path / "short", tmp_path):
        monkeypatch.chdir(elsewhere)
        with pytest.raises(DataError, match="working directory has changed"):
            ZarrRows(array)
