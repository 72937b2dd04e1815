"""Text, PLY, Parquet, NPY and Zarr, as lidar and as clouds of any width."""

import pickle

import dask
import numpy as np
import pandas as pd
import pytest
import zarr

from mcda.errors import McdaError
from pipeline.analysis import cloud
from pipeline.cluster import open_cluster
from pipeline.errors import InputError
from pipeline.filters import PointFilter
from pipeline.inputs.readers import text
from tests.lidar_files import (
    EAST,
    assert_same_points,
    check,
    cut,
    load,
    load_blocks,
    opened,
    problems,
    read_all,
    scatter,
    write_las,
)

ROWS = [[1500.25, 2.5, -3.0], [4.0, 2500.5, 6.75], [-7.5, 8.0, 9.125]]
CLEAN = "x,y,z\n1500.25,2.5,-3\n4,2500.5,6.75\n-7.5,8,9.125\n"
BODY = CLEAN.partition("\n")[2]
AS_SAVED = {
    "clean": CLEAN,
    "no header": BODY,
    "no header, spaces": BODY.replace(",", "   "),
    "no last newline": CLEAN.strip(),
    "Windows": "\ufeff" + CLEAN.replace("\n", "\r\n"),
    "old Mac": CLEAN.replace("\n", "\r"),
    "tabs": CLEAN.replace(",", "\t"),
    "padded": CLEAN.replace(",", " , "),
    "decimal commas": CLEAN.replace(",", ";").replace(".", ","),
    "grouped digits": CLEAN.replace("1500.25", '"1,500.25"').replace("2500.5", '"2,500.5"'),
    "separator line": "sep=;\n" + CLEAN.replace(",", ";"),
    "title and empty rows": f"Survey of 3 May 2021,,\n,,\n{CLEAN},,\n\n",
    "trailing commas": CLEAN.replace("\n", ",\n"),
    "comments": f"# made by hand\n//X,Y,Z\n{BODY}# end\n",
    "caption": "# Columns: x, y, z\n" + BODY.replace(",", " "),
    "fenced": f"```csv\n{CLEAN}```\n",
    "count line": "3\n" + BODY.replace(",", " "),
    "other names": f'"Easting (m)","Northing (m)","Elevation (m)"\n{BODY}',
    "other order": "Z,X,Y\n-3,1500.25,2.5\n6.75,4,2500.5\n9.125,-7.5,8\n",
    "labels": "id,name,x,y,z\n1,é,1500.25,2.5,-3\n2,b,4,2500.5,6.75\n3,c,-7.5,8,9.125\n",
    "pandas": pd.DataFrame(ROWS).to_csv(),
    "joined files": CLEAN.replace("\n4,", "\nx,y,z\n4,"),
}
WRONG = {
    CLEAN + "1,2\n": "line 5 has 2 values",
    CLEAN.replace("6.75", "about 7"): "line 3, 'about 7' is not a number",
    CLEAN.replace("\n4,", "\n#DIV/0!,"): "line 3, '#DIV/0!' is not a number",
    AS_SAVED["labels"] + ",Total,1496.75,2511,12.875\n,,,,\n": "line 5 is a row of totals",
    "x,y,z\n1,5,2,5,3,5\n4,5,5,5,6,5\n": "save it with semicolons",
    CLEAN.encode("utf-16-le").decode(): "not UTF-8",
    'x,y,z,note\n1,2,3,a\n4,5,6,"b\n7,8,9,c\n': "line 3 has a quotation mark",
    "x,y,z\n": "no rows of numbers",
    "x,x,z\n1,2,3\n": "two columns named x",
    "ncols 3\nnrows 1\nxllcorner 0\nyllcorner 0\ncellsize 1\n1 2 3\n": "ASCII grid",
}


def write_ply(path, points, encoding):
    names = {"f8": "double", "u1": "uchar", "u2": "ushort", "b1": "uchar"}
    lines = ["ply", f"format {encoding} 1.0", "comment test", f"element vertex {len(points)}"]
    lines += [f"property {names[points.dtype[n].str[1:]]} {n}" for n in points.dtype.names]
    lines += ["element face 0", "property list uchar int vertex_indices", "end_header\n"]
    with open(path, "wb") as file:
        file.write("\n".join(lines).encode())
        if encoding == "ascii":
            np.savetxt(file, points, "%.12g")
        else:
            points.astype(points.dtype.newbyteorder(">" if "big" in encoding else "<")).tofile(file)


WRITERS = {
    "a.csv": lambda path, points: pd.DataFrame(points).to_csv(path),
    "a.parquet": lambda path, points: pd.DataFrame(points).to_parquet(path),
    "a.npy": np.save,
    "text.ply": lambda path, points: write_ply(path, points, "ascii"),
    "little.ply": lambda path, points: write_ply(path, points, "binary_little_endian"),
    "big.ply": lambda path, points: write_ply(path, points, "binary_big_endian"),
}


@pytest.mark.parametrize("form", AS_SAVED)
def test_text_as_people_save_it(tmp_path, form):
    (tmp_path / "a.csv").write_bytes(AS_SAVED[form].encode())
    assert load(tmp_path / "a.csv")[0].tolist() == ROWS
    points = read_all(tmp_path / "a.csv")
    assert sorted(np.column_stack([points.x, points.y, points.z]).tolist()) == sorted(ROWS)


@pytest.mark.parametrize(
    "content",
    [
        AS_SAVED["labels"],
        f"Relevé à 20°\nA (°),B (°),Höhe\n{BODY}",
        AS_SAVED["decimal commas"].replace("500", "\xa0500"),
    ],
)
def test_the_numbers_of_windows_1252_are_read(tmp_path, content):
    (tmp_path / "a.csv").write_text(content, "cp1252")
    assert load(tmp_path / "a.csv")[0].tolist() == ROWS
    assert "".join(load_blocks(tmp_path / "a.csv")[1].columns).isascii()


def test_labels_that_are_not_utf_8_stay_apart(tmp_path):
    (tmp_path / "a.csv").write_text("x,y,of\n1,2,é\n3,4,è\n5,6,é\n", "cp1252")
    (block,), _ = load_blocks(tmp_path / "a.csv", groups="of")
    assert block.groups[0] == block.groups[2] != block.groups[1]


def test_utf_16_is_named(tmp_path):
    (tmp_path / "a.csv").write_text(CLEAN, "utf-16")
    with pytest.raises(InputError, match="not UTF-8 text; save it as CSV UTF-8"):
        load(tmp_path / "a.csv")


@pytest.mark.parametrize(("content", "cause"), WRONG.items(), ids=WRONG.values())
def test_text_that_cannot_be_trusted(tmp_path, content, cause):
    (tmp_path / "a.csv").write_bytes(content.encode())
    assert cause in problems(tmp_path / "a.csv")
    with pytest.raises(McdaError, match=rf"a\.csv: .*{cause}"):
        load(tmp_path / "a.csv")


def test_long_text_is_read_in_batches_and_a_late_fault_has_its_line(tmp_path, monkeypatch):
    monkeypatch.setattr(text, "_BATCH_CHARACTERS", 1000)
    rows = np.random.default_rng(0).normal(size=(600, 7))
    np.savetxt(tmp_path / "a.txt", rows)
    np.testing.assert_array_equal(load(tmp_path / "a.txt")[0], rows)
    assert "line 600 has" in problems(cut(tmp_path / "a.txt", -60))


@pytest.mark.parametrize("name", WRITERS)
def test_every_attribute_survives_and_a_short_file_is_refused(tmp_path, name):
    points = scatter(300)
    WRITERS[name](tmp_path / name, points)
    assert_same_points(read_all(tmp_path / name), points)
    kept = load(tmp_path / name, point_filter=PointFilter(classes=(2,)))[0]
    assert len(kept) == np.sum((points["classification"] == 2) & ~points["withheld"])
    (report,) = check(cut(tmp_path / name, -70))
    assert report["status"] == "skipped"


def test_headings_name_the_dimensions(tmp_path):
    for content, columns in [("id,mass,age\n1,2,3\n", ("mass", "age")), (AS_SAVED["pandas"], None)]:
        (tmp_path / "a.csv").write_text(content)
        with open_cluster() as cluster, cloud.open_cloud([tmp_path], cluster) as found:
            assert found.columns == columns


def test_the_user_names_the_columns(tmp_path):
    (tmp_path / "a.xyz").write_text("7 1 2 3 40\n8 4 5 6 50\n")
    assert "only the first 3 of its 5 columns" in problems(tmp_path / "a.xyz")
    points = read_all(tmp_path / "a.xyz", columns=["-", "y", "x", "z", "intensity"])
    assert sorted(zip(points.x, points.y, points.intensity, strict=True)) == [
        (2, 1, 40),
        (5, 4, 50),
    ]


def test_millimetres_survive_any_span(tmp_path):
    rows = [[400000.001, 7700000.001, 1.001], [5400000.999, 2700000.999, 2.002]]
    np.savetxt(tmp_path / "a.xyz", rows, "%.3f")
    with opened(tmp_path / "a.xyz") as archive:
        for x, y, z in rows:
            assert archive.read_window(x, y, x, y).z.tolist() == [z]


def test_float32_map_coordinates_are_called_coarse(tmp_path):
    rows = np.random.default_rng(0).uniform(0, 50, (100, 3)) + np.array([EAST, 5_500_000, 0])
    zarr.create_array(tmp_path / "a.zarr", data=rows.astype("f4"))
    np.savetxt(tmp_path / "a.csv", rows, delimiter=",")
    assert "too coarse: steps of 0.5" in problems(tmp_path / "a.zarr")
    assert "too coarse" in load(tmp_path / "a.zarr")[1][0]
    assert load(tmp_path / "a.csv")[0].tolist() == rows.tolist()


@pytest.mark.parametrize("in_memory", [True, False])
def test_tables_of_any_width_are_joined_in_order(tmp_path, monkeypatch, in_memory):
    monkeypatch.setattr(cloud, "MEMORY_VALUES", 10**6 if in_memory else 0)
    rows = np.random.default_rng(0).normal(size=(500, 6))
    rows[3, 4] = np.nan
    zarr.create_array(tmp_path / "0.zarr", data=rows[:100], chunks=(30, 2), zarr_format=2)
    zarr.create_group(tmp_path / "1.zarr").create_array("points", data=rows[100:200])
    np.save(tmp_path / "2.npy", np.asfortranarray(rows[200:300]))
    pd.DataFrame(rows[300:400]).to_parquet(tmp_path / "3.parquet")
    np.savetxt(tmp_path / "4.csv", rows[400:], delimiter=",")
    np.testing.assert_array_equal(load(tmp_path)[0], rows)
    np.save(tmp_path / "5.npy", rows[:, :2])
    with pytest.raises(McdaError, match=r"5\.npy has columns 2"):
        load(tmp_path)
    (report,) = check(tmp_path / "5.npy")
    assert (report["status"], report["n_points"]) == ("ok", 500)


def test_a_zarr_array_as_a_tile_is_watched_for_changes(tmp_path):
    array = zarr.create_array(tmp_path / "a.zarr", data=np.array(ROWS), chunks=(2, 3))
    for changed, height in [(0, 9.125), (0, 9.125), (1, 77)]:
        if changed:
            array[2, 2] = height
        with opened(tmp_path / "a.zarr", store=tmp_path / "store") as archive:
            assert len(archive.changes.changed) == changed
            assert archive.read_window(-8, 8, -7, 8).z.tolist() == [height]


@pytest.mark.parametrize(
    ("shape", "chunks", "cause"),
    [
        ((10**15, 3), (1000, 3), "the limit is"),
        ((10**9, 3), (10**9, 3), "rechunk"),
        ((10, 10**9), (1, 10), "the limit is"),
        ((10**11, 3), (1000, 3), "Chunk .* is missing"),
        ((10,), (10,), "two-dimensional"),
    ],
)
def test_arrays_past_a_limit_are_refused_unread(tmp_path, shape, chunks, cause):
    zarr.create_array(tmp_path / "a.zarr", shape=shape, chunks=chunks, dtype="f8")
    with pytest.raises(McdaError, match=cause):
        load(tmp_path / "a.zarr")


def test_a_task_carries_only_its_own_tiles(tmp_path, monkeypatch):
    monkeypatch.setattr(cloud, "MEMORY_VALUES", 0)
    monkeypatch.setattr("mcda.clouds.chunked.READ_VALUES", 3)
    largest = []

    def measuring(graph, keys):
        largest.append(max(len(pickle.dumps(task)) for task in graph.values()))
        return dask.get(graph, keys)

    for count in (2, 16):
        tiles = [scatter(20, number) for number in range(count)]
        for number, points in enumerate(tiles):
            write_las(tmp_path / f"{number}.las", points)
        with dask.config.set(scheduler=measuring):
            assert len(load(tmp_path)[0]) == np.sum(~np.concatenate(tiles)["withheld"])
    assert largest[1] < 1.5 * largest[0]
