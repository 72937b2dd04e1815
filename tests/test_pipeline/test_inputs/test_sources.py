"""Files, folders, globs and virtual point clouds."""

import functools
import http.server
import json
import os
import threading

import pytest

from pipeline.errors import InputError
from pipeline.inputs.sources import find_sources
from tests.commands import run
from tests.lidar_files import assert_same_points, opened, read_all, scatter, write_las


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
    with pytest.raises(InputError, match="all.zip/tiles/a.laz"):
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
            assert "is a copy of" in archive.warnings[0] and "README.txt" in archive.warnings[1]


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


def test_a_signed_link_is_read_and_its_token_never_stored(tmp_path):
    points = scatter(100)
    write_las(tmp_path / "a.laz", points)
    handler = functools.partial(http.server.SimpleHTTPRequestHandler, directory=tmp_path)
    with http.server.ThreadingHTTPServer(("127.0.0.1", 0), handler) as server:
        threading.Thread(target=server.serve_forever, args=(0.01,), daemon=True).start()
        url = f"http://127.0.0.1:{server.server_port}"
        try:
            found = read_all(f"{url}/a.laz?token=hush", store=tmp_path / "store")
            with pytest.raises(InputError, match=r"b\.laz: no such file") as refusal:
                read_all(f"{url}/b.laz?token=hush")
        finally:
            server.shutdown()
    assert_same_points(found, points)
    assert "hush" not in (tmp_path / "store" / "manifest.json").read_text() + str(refusal.value)
