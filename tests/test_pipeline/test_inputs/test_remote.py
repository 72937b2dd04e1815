"""Inputs on web servers and in buckets."""

import base64
import logging
import os
from collections import Counter
from pathlib import Path

import numpy as np
import pytest
import zarr

from pipeline import files, web
from pipeline.errors import InputError
from pipeline.urls import redact
from tests.commands import run
from tests.lidar_files import (
    EAST,
    NORTH,
    assert_same_points,
    junction,
    load,
    opened,
    read_all,
    scatter,
    write_las,
)
from tests.packing import served, zipped
from tests.s3 import s3_bucket

POINTS = scatter(300)


@pytest.fixture
def site(tmp_path, monkeypatch):
    monkeypatch.setattr(web, "FIRST_PAUSE_SECONDS", 0.001)
    folder = tmp_path / "site"
    for number, name in enumerate(["t.laz", "é #1.laz", "deep/100%.las"]):
        os.utime(write_las(folder / "Area 1" / name, POINTS[number::3]), (1e9, 1e9))
    return folder


@pytest.mark.parametrize(
    ("location", "shown"),
    [
        ("s3://KEY:se/cr+et@bucket/a.laz", "s3://bucket/a.laz"),
        ("s3://KEY:12/34@bucket/a.laz", "s3://bucket/a.laz"),
        ("ftp://me@work:p@ss@host/a.laz", "ftp://host/a.laz"),
        ("https://me:a b#c?d@host:8/a.laz", "https://host:8/a.laz"),
        ("HTTPS://token@host/Area 1/a.laz?secret", "HTTPS://host/Area 1/a.laz"),
        ("https://host/a.laz#token=1", "https://host/a.laz"),
        ("https://host?mail=a@b", "https://host"),
        ("simplecache::https://me:pw@[::1]:8/a.laz?x", "simplecache::https://[::1]:8/a.laz"),
        ("zip://a.laz::ftp://me:pw@host/a.zip", "zip://a.laz::ftp://host/a.zip"),
        ("s3://bucket/tile_?.laz", None),
        ("s3://bucket/a@2x.laz", None),
        ("http://host:9000/a@2x.laz", None),
        ("tiles/a:b@c?d=1.laz", None),
    ],
)
def test_only_secrets_are_removed(location, shown):
    assert redact(location) == (shown or location)


@pytest.mark.parametrize(
    ("login", "query"),
    [("", "?sig=HUSH"), ("", "?HUSH"), ("", "#token=HUSH"), ("me:so HUSH@", ""), ("", "?a=b HUSH")],
)
def test_no_secret_is_shown_or_recorded(site, tmp_path, caplog, login, query):
    caplog.set_level(logging.DEBUG)
    (site / "Area 1" / "bad.laz").write_bytes(b"LASF")
    (site / "bad.csv").write_text("id,x\n")
    out = tmp_path / "out"
    with served(site, lambda request: "/500" in request.path and 500) as (url, _):
        url = url.replace("//", f"//{login}")
        good, *bad = (
            f"{url}/{name}{query}"
            for name in ("Area 1", "absent.laz", "500.laz", "bad.csv", "Area 1/bad.laz")
        )
        outcomes = [run("ingest", good, "--store", out / "store"), run("check", *bad, "--json")]
        outcomes += [run("analyze", given, "--out", out / "a") for given in bad]
        outcomes += [run("sites", good, "--sites", given, "--out", out / "b") for given in bad]
    assert [outcome.exit_code for outcome in outcomes[:1] + outcomes[2:]] == [3] + [1] * 8
    assert "HUSH" not in "".join(outcome.output for outcome in outcomes) + caplog.text
    assert not any(b"HUSH" in path.read_bytes() for path in out.rglob("*") if path.is_file())


def test_a_night_records_no_secret(tmp_path, caplog):
    caplog.set_level(logging.INFO)
    write_las(tmp_path / "site" / "Area 1" / "t.laz", junction())
    (tmp_path / "site" / "Area 1" / "bad.laz").write_bytes(b"LASF")
    (tmp_path / "site" / "sites.csv").write_text(f"id,x,y\na,{EAST},{NORTH}\n")
    with served(tmp_path / "site") as (url, _):
        url = url.replace("//", "//me:so HUSH@")
        (tmp_path / "night.toml").write_text(
            f'inputs = "{url}/Area 1?HUSH"\nsites = "{url}/sites.csv#HUSH"\n'
            'store = "out/store"\nout = "out/results"\n'
        )
        outcome = run("nightly", tmp_path / "night.toml")
    assert outcome.exit_code == 3 and "HUSH" not in outcome.output + caplog.text
    assert not any(b"HUSH" in p.read_bytes() for p in (tmp_path / "out").rglob("*") if p.is_file())


def test_the_login_and_the_query_reach_every_file_unchanged(site):
    def guard(request):
        is_known = (
            request.headers["Authorization"] == f"Basic {base64.b64encode(b'me:a b').decode()}"
        )
        return 401 if not is_known else not request.path.endswith("?sig=a%2Fb+c=") and 403

    with served(site, guard) as (url, _):
        inside = url.replace("//", "//me:a b@")
        for name in ("", "/Area 1/", "/Area%201", "/Area 1/**/*.la[sz]"):
            assert_same_points(read_all(f"{inside}{name}?sig=a%2Fb+c="), POINTS)
        for given, cause in [(url, "401 Unauthorized"), (inside, "403 Forbidden")]:
            with pytest.raises(InputError, match=cause):
                read_all(f"{given}/Area 1/t.laz")


def test_a_login_is_not_passed_on_to_another_server(site):
    logins = []
    with served(site, lambda request: logins.append(request.headers["Authorization"])) as (far, _):

        def redirect(request):
            request.send_response(302)
            request.send_header("Location", far + request.path)
            request.end_headers()
            return True

        with served(site, redirect) as (url, _):
            assert len(read_all(url.replace("//", "//me:pw@") + "/Area 1/t.laz")) == 100
    assert set(logins) == {None}


def test_links_that_differ_only_in_their_query_are_all_read(site):
    def choose(request):
        if request.path.endswith("laz?id=2"):
            request.path = "/Area%201/deep/100%25.las"

    with served(site, choose) as (url, _):
        assert len(read_all(*(f"{url}/Area 1/t.laz?id={n}" for n in (1, 2, 1)))) == 200


def test_without_an_etag_only_a_changed_tile_is_downloaded_again(site, tmp_path):
    with served(site) as (url, requests):
        read_all(url, store=tmp_path / "store")
        requests.clear()
        os.utime(write_las(site / "Area 1" / "t.laz", POINTS[:1]), (2e9, 2e9))
        assert len(read_all(url, store=tmp_path / "store")) == 201
    assert {path for method, path in requests if method == "GET" and ".la" in path} == {
        "/Area%201/t.laz"
    }


def test_passing_faults_are_tried_again(site):
    tries = Counter()

    def falter(request):
        tries[request.command, request.path] += 1
        attempt = tries[request.command, request.path]
        if attempt == 3 and request.command == "GET" and request.path.endswith("t.laz"):
            data = (site / "Area 1" / "t.laz").read_bytes()
            request.send_response(200)
            request.send_header("Content-Length", len(data))
            request.send_header("Last-Modified", request.date_time_string(1e9))
            request.end_headers()
            request.wfile.write(data[:700])
            return True
        return {1: 429, 2: 503}.get(attempt)

    with served(site, falter) as (url, _):
        assert_same_points(read_all(url), POINTS)


def test_a_lasting_fault_is_named(site):
    with served(site, lambda request: "t.laz" in request.path and 429) as (url, _):
        with opened(url) as archive:
            (skipped,) = archive.skipped
        assert "429 Too Many Requests, after 5 tries" in skipped.reason


def test_a_link_signed_for_get_alone(site):
    def guard(request):
        return (request.command == "HEAD" or "t.laz" not in request.path) and 403

    with served(site, guard) as (url, _):
        assert_same_points(read_all(f"{url}/Area 1/t.laz?sig=1"), POINTS[::3])


def test_a_zip_is_read_by_ranges_where_the_server_knows_them(site):
    data = zipped({"t.laz": (site / "Area 1" / "t.laz").read_bytes()})

    def ranged(request):
        first, last = (request.headers["Range"] or "bytes=0-")[6:].split("-")
        part = data[int(first) : int(last or len(data)) + 1]
        request.send_response(206 if last else 200)
        for header in [("Accept-Ranges", "bytes"), ("ETag", "1"), ("Content-Length", len(part))]:
            request.send_header(*header)
        request.end_headers()
        request.wfile.write(part * (request.command == "GET"))
        assert last or request.command == "HEAD"
        return True

    with served(site, ranged) as (url, _):
        assert_same_points(read_all(f"{url}/all.zip"), POINTS[::3])


def test_zarr_on_a_web_server(site):
    rows = np.random.default_rng(0).normal(size=(50, 3))
    zarr.create_array(site / "a.zarr", data=rows, chunks=(20, 3))
    for has_index in (True, False):

        def guard(request, has_index=has_index):
            is_folder = (site / request.path[1:].partition("?")[0]).is_dir()
            return ("?sig" not in request.path or (is_folder and not has_index)) and 403

        with served(site, guard) as (url, _):
            np.testing.assert_array_equal(load(f"{url}/a.zarr?sig=1")[0], rows)


def test_buckets(site, monkeypatch):
    with s3_bucket() as (bucket, system):
        tile = (site / "Area 1" / "t.laz").read_bytes()
        system.pipe_file(f"{bucket}/open/a.zip", zipped({"t.laz": tile}), ACL="public-read")
        system.call_s3("put_object", Bucket=bucket[5:], Key="empty/")
        assert files.names_in(f"{bucket}/empty") == []
        zarr.create_array(site / "a.zarr", data=np.eye(3))
        system.put(str(site / "a.zarr"), f"{bucket}/a.zarr", recursive=True)
        np.testing.assert_array_equal(load(f"{bucket}/a.zarr")[0], np.eye(3))
        paying = bucket.replace("//", "//requester-pays@")
        with files.filesystem(paying) as (payer, _):
            assert payer.req_kw == {"RequestPayer": "requester"}
        assert_same_points(read_all(f"{paying}/open"), POINTS[::3])
        with pytest.raises(InputError, match="not from the URL") as refusal:
            read_all(bucket.replace("//", "//KEY:HU/SH@"))
        assert "SH@" not in str(refusal.value)
        monkeypatch.delenv("AWS_ACCESS_KEY_ID")
        monkeypatch.delenv("AWS_SECRET_ACCESS_KEY")
        type(system).clear_instance_cache()
        for given in (bucket, bucket.replace("//", "//anonymous@")):
            assert_same_points(read_all(f"{given}/open"), POINTS[::3])


@pytest.mark.parametrize("form", [" {}", "/vsicurl/{}", None])
def test_a_url_that_is_not_quite_one_keeps_its_secret(tmp_path, form):
    write_las(tmp_path / "tiles" / "a.laz", scatter(100))
    with served(tmp_path / "tiles") as (url, _):
        link = f"{url}/a.laz?sig=SECRET"
        outcome = run(
            "discover", form.format(link) if form else Path(link), "--out", tmp_path / "o"
        )
    written = b"".join(path.read_bytes() for path in tmp_path.glob("o/[!.]*"))
    assert "a.laz" in outcome.output + written.decode("latin-1")
    assert "SECRET" not in outcome.output and b"SECRET" not in written
