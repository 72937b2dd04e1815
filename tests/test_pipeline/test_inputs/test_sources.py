"""Files, folders, globs and virtual point clouds."""

import json
import os

import pytest

from pipeline.errors import InputError
from pipeline.inputs.sources import find_sources
from tests.commands import run
from tests.lidar_files import assert_same_points, opened, read_all, scatter, write_las
from tests.packing import zipped


def write_vpc(path, links):
    features = [{"type": "Feature", "assets": {"data": {"href": link}}} for link in links]
    path.write_text(json.dumps({"features": features}, ensure_ascii=False), encoding="utf-8")
    return path


def names(*inputs):
    return [os.path.basename(name) for name in find_sources(inputs).sources]


def test_folders_and_globs(tmp_path):
    for name in ("a.laz", "B.LAZ", "deep/er/c.las", "[1].laz", "._a.laz", ".git/d.laz", "e.lax"):
        (tmp_path / name).parent.mkdir(parents=True, exist_ok=True)
        (tmp_path / name).touch()
    (tmp_path / "deep" / "loop").symlink_to(tmp_path)
    assert names(tmp_path) == ["B.LAZ", "[1].laz", "a.laz", "c.las"]
    assert names(tmp_path / "*.laz", tmp_path / "a.laz") == ["[1].laz", "a.laz"]
    assert names(tmp_path / "[1].laz") == names(f"file://{tmp_path}/[1].laz") == ["[1].laz"]


def test_a_glob_under_a_folder_with_brackets_in_its_name(tmp_path, monkeypatch):
    folder = tmp_path / "survey [2021]"
    for path in (folder / "a.laz", folder / "deep" / "b.laz", tmp_path / "survey 2" / "c.laz"):
        path.parent.mkdir(exist_ok=True)
        path.touch()
    monkeypatch.chdir(folder)
    assert names("*.laz") == names(folder / "*.laz") == ["a.laz"]
    assert names("**/*.laz") == ["a.laz", "b.laz"]
    assert names("../survey [12]/*.laz") == ["c.laz"]


def test_our_own_results_among_the_inputs_are_passed_over(tmp_path):
    for name in ("a.csv", "arms.csv", "out/arms.csv", "out/spokes.gpkg"):
        (tmp_path / name).parent.mkdir(exist_ok=True)
        (tmp_path / name).touch()
    assert names(tmp_path) == ["a.csv", "arms.csv"]


@pytest.mark.parametrize("inner", ["tiles", "tiles/*.laz", "a.laz"])
def test_a_path_within_an_archive_is_refused_as_such(tmp_path, inner):
    with pytest.raises(InputError, match="within a zip as"):
        read_all(f"zip://{inner}::{tmp_path}/all.zip")


def test_a_virtual_cloud_resolves_links_against_its_own_folder(tmp_path, monkeypatch):
    folder, points = tmp_path / "Straße été", scatter(200)
    write_las(folder / "tiles" / "é.laz", points[:100])
    write_las(tmp_path / "b.laz", points[100:])
    cloud = write_vpc(folder / "all.vpc", ["./tiles/é.laz", "..\\b.laz"])
    for place, name in [(folder, "all.vpc"), (folder / "tiles", "../all.vpc"), ("/", cloud)]:
        monkeypatch.chdir(place)
        assert_same_points(read_all(name), points)


def test_a_virtual_clouds_absent_file_is_skipped(tmp_path):
    write_las(tmp_path / "a.laz", scatter(10))
    with opened(write_vpc(tmp_path / "all.vpc", ["a.laz", "b.laz", "all.vpc"])) as archive:
        assert [item.file for item in archive.skipped] == [str(tmp_path / "b.laz")]


def test_notes_among_tiles_are_ignored_and_a_copy_counts_once(tmp_path):
    tile = write_las(tmp_path / "a.laz", scatter(10))
    (tmp_path / "a (copy).laz").write_bytes(tile.read_bytes())
    (tmp_path / "README.txt").write_text("Flown in 2021.\nContact the survey office.\n")
    (tmp_path / "sites.csv").write_text("id,x,y\na,1,2\n")
    for _ in range(2):
        with opened(tmp_path, store=tmp_path / "store.zarr") as archive:
            assert (archive.n_points, archive.skipped) == (10, [])
            assert "is a copy of" in archive.warnings[0] and "README.txt" in archive.warnings[2]


def test_a_name_that_is_not_utf_8(tmp_path):
    points = scatter(10)
    tile = write_las(tmp_path / os.fsdecode(b"Stra\xdfe/\xe9t\xe9.laz"), points)
    for name in (tmp_path, tile.parent, tile, tile.parent / "*.laz"):
        assert_same_points(read_all(name), points)


@pytest.mark.parametrize(
    ("name", "cause"),
    [
        ("absent.laz", "no such file"),
        ("*.laz", "no file matches"),
        ("folder", "holds no point files"),
        ("cloud.e57", "type is not known"),
        ("pipe.las", "not a regular file"),
        ("bad.vpc", "not a virtual point cloud"),
    ],
)
def test_an_input_that_leads_nowhere(tmp_path, name, cause):
    (tmp_path / "folder").mkdir()
    (tmp_path / "cloud.e57").touch()
    (tmp_path / "bad.vpc").write_text("[]")
    os.mkfifo(tmp_path / "pipe.las")
    outcome = run("ingest", tmp_path / name, "--store", tmp_path / "store")
    (line,) = outcome.stderr.splitlines()
    assert outcome.exit_code == 1 and name in line and cause in line
    assert not (tmp_path / "store").exists()


def test_no_file_that_could_hold_points_is_passed_over_in_silence(tmp_path):
    write_las(tmp_path / "a.laz", scatter(10))
    unread = ["b.e57", "c.tar.gz", "d.7z", "deep/e.RAR", "f.pcd", "g.zlas", "h.laz.bz2", "i.gz"]
    for name in (*unread, "j.laz.part", "tile_7", "a.lax", "a.xml", "none/notes.pdf", "LICENSE"):
        (tmp_path / name).parent.mkdir(exist_ok=True)
        (tmp_path / name).write_bytes(b"1")
    for given in (tmp_path, tmp_path / "*"):
        listing = find_sources([given])
        assert sorted(listing.unreachable) == sorted(str(tmp_path / name) for name in unread)
        assert listing.unknown == [str(tmp_path / name) for name in ("j.laz.part", "tile_7")]
    assert find_sources([tmp_path]).empty == [str(tmp_path / "none")]
    outcome = run("ingest", tmp_path, "--store", tmp_path / "store")
    assert outcome.exit_code == 3
    assert all(name in outcome.stderr for name in (*unread, "j.laz.part", "tile_7"))


@pytest.mark.parametrize(
    "marker",
    ["", '{"zarr_format": 3, "node_type": "group"}', '{"attributes": {"mcda_store": 1}}'],
)
def test_a_stray_zarr_marker_hides_no_tiles(tmp_path, marker):
    points = scatter(30)
    write_las(tmp_path / "a.laz", points[:10])
    write_las(tmp_path / "2021" / "b.laz", points[10:20])
    write_las(tmp_path / "2022" / "7" / "c.laz", points[20:])
    for folder in (tmp_path, tmp_path / "2021", tmp_path / "2022"):
        (folder / "zarr.json").write_text(marker)
    assert_same_points(read_all(tmp_path), points)


def test_a_virtual_cloud_gives_all_its_pages_and_no_overview(tmp_path):
    points = scatter(30)
    write_las(tmp_path / "overview.copc.laz", points[::5])
    for page in range(3):
        write_las(tmp_path / f"{page}.laz", points[page::3])
        assets = {
            "small": {"href": "overview.copc.laz", "roles": ["overview"]},
            "points": {"href": f"{page}.laz", "roles": ["data"]},
        }
        links = [{"rel": "next", "href": f"page{min(page + 1, 2)}.json"}]
        name = f"page{page}.json" if page else "all.vpc"
        (tmp_path / name).write_text(json.dumps({"features": [{"assets": assets}], "links": links}))
    for given in ("all.vpc", "."):
        assert_same_points(read_all(tmp_path / given), points)
    (tmp_path / "page2.json").unlink()
    with pytest.raises(InputError, match="page 3 is missing"):
        read_all(tmp_path / "all.vpc")


def test_a_prj_comes_with_its_tile(tmp_path):
    for name in ("A.LAS", "b.copc.laz", "c.xyz.gz", "d.laz", "a.prj", "b.PRJ", "c.prj"):
        (tmp_path / name).write_text(f"\ufeff{name}\n")
    (tmp_path / "e.zip").write_bytes(zipped({"in/e.laz": b"", "in/e.prj": b"e.prj"}))
    listed = [source.prj for source in find_sources([tmp_path]).sources.values()]
    assert listed == ["a.prj", "b.PRJ", "c.prj", None, "e.prj"]
    named = [tmp_path / name for name in ("b.copc.laz", "c.xyz.gz", "d.laz", "e.zip/in/e.laz")]
    assert [source.prj for source in find_sources(named).sources.values()] == listed[1:]
