import json
import math

import laspy
import numpy as np
import pandas as pd
import pyproj
import pytest

import mcda
from mcda.datasets import make_paper, make_star
from pipeline.outputs import CLOUD_FILES
from tests.commands import assert_refused, run, run_for_result

FOOT = 0.3048


def saved(folder, points):
    np.save(folder / "cloud.npy", points)
    return folder / "cloud.npy"


def column(result, key):
    return np.array([spoke[key] for spoke in result["spokes"]], float)


def worst_angle(result, truth):
    assert len(result["spokes"]) == len(truth)
    return np.arccos(np.clip((column(result, "direction") @ truth.T).max(axis=0), -1, 1)).max()


def squashed_norm(vector):
    return math.hypot(vector[0], 2 * vector[1])


def test_from_a_file_to_spokes_with_their_statistics(tmp_path):
    data = make_paper(3, axes=4, seed=5)
    outcome = run("analyze", saved(tmp_path, data.points + 100), "--out", tmp_path / "out")
    assert {path.name for path in (tmp_path / "out").iterdir()} == {*CLOUD_FILES, ".mcda"}
    result = json.loads((tmp_path / "out" / "result.json").read_bytes())
    assert (result["format_version"], result["n_points"], result["skipped"]) == (1, 32_000, [])
    assert result["center"] == pytest.approx([100] * 3, abs=0.05)
    assert worst_angle(result, data.directions) < 0.02
    assert column(result, "n_points") == pytest.approx([4000] * 8, rel=0.5)
    assert (column(result, "standard_error") < column(result, "confidence_angle")).all()
    assert (column(result, "confidence_angle") < column(result, "width")).all()
    assert (column(result, "p_value") < 1e-3).all()
    assert len(outcome.stdout.splitlines()) == 9 and "8 spokes in 32,000 points" in outcome.stderr


@pytest.mark.parametrize(
    ("options", "parameters"),
    [
        ("--center vertex --significance 0.001", {"center": "vertex", "significance": 0.001}),
        ("--center -1,0.5 --neighbors exact", {"center": (-1, 0.5), "neighbors": "exact"}),
        ("--center-norm 3 --center-power", {"center_norm": 3, "center_power": True}),
        ("--shard-size 700", {"shard_size": 700}),
        ("--method quadratic --n-neighbors 5%", {"method": "quadratic", "n_neighbors": 0.05}),
        (
            "--method paper --n-neighbors 40 --levels 3 --starts random --n-starts 2 --seed 7",
            {"method": "paper", "n_neighbors": 40, "levels": 3}
            | {"starts": "random", "n_starts": 2, "random_state": 7},
        ),
        (
            "--method paper --neighbor-angle 0.2 --starts 1,0;-1,1 --angle-norm inf",
            {"method": "paper", "neighbor_angle": 0.2}
            | {"starts": [(1, 0), (-1, 1)], "angle_norm": np.inf},
        ),
        (
            f"--method paper --center coordinate --radius-norm {__name__}:squashed_norm",
            {"method": "paper", "center": "coordinate", "radius_norm": squashed_norm},
        ),
    ],
)
def test_options_give_what_the_estimator_gives(tmp_path, options, parameters):
    points = make_star(3, n_points=1500, seed=2).points
    result = run_for_result("analyze", saved(tmp_path, points), *options.split(), out=tmp_path)
    model = mcda.MCDA(**parameters).fit(points)
    assert result["center"] == model.center_.tolist()
    assert column(result, "direction").tolist() == model.directions_.tolist()
    assert column(result, "radius").tolist() == model.radii_.tolist()


def test_every_parameter_of_the_method_is_an_option():
    usage = run("analyze", "--help").stdout
    assert [name for name in mcda.MCDA().get_params() if name.replace("_", "-") not in usage] == []


def test_the_papers_clouds_and_the_radius_in_a_given_direction(tmp_path):
    data = make_paper(3, tails="student", clutter=0.1, seed=4)
    asked = ("--radius-at", "-2,-2,-2", "--radius-at", "1,-1,0")
    drawn = run_for_result(
        "analyze", "paper:tails=student, clutter=0.1,seed=4", *asked, out=tmp_path
    )
    assert drawn == run_for_result("analyze", saved(tmp_path, data.points), *asked, out=tmp_path)
    assert worst_angle(drawn, data.directions) < 0.02
    assert sum(group["n_points"] for group in drawn["clutter"]) == pytest.approx(800, rel=0.2)
    along, across = drawn["radius_at"]
    assert along["direction"] == pytest.approx([-(3**-0.5)] * 3)
    assert along["radius"] == pytest.approx(data.radii[0], rel=0.25)
    assert across["radius"] < along["radius"] / 3


def test_missing_entries_are_used_and_counted(tmp_path):
    data = make_paper(4, seed=1)
    data.points[:900, 2] = data.points[-7:] = np.nan
    result = run_for_result("analyze", saved(tmp_path, data.points), out=tmp_path)
    counts = [result[key] for key in ("n_points", "n_used", "n_incomplete", "n_empty")]
    assert counts == [8000, 7993, 900, 7]
    assert worst_angle(result, data.directions) < 0.02


@pytest.fixture(scope="module")
def tile_in_feet(tmp_path_factory):
    """Class 6 is an axis that rises at 10° towards 60°, with a median radius of about 31 ft."""
    rng = np.random.default_rng(0)
    bearing, slope = np.radians([60, 10])
    axis = np.array(
        [np.sin(bearing) * np.cos(slope), np.cos(bearing) * np.cos(slope), np.sin(slope)]
    )
    points = rng.normal(0, 2, (9000, 3)) + rng.normal(0, 20, (9000, 1)) * axis
    points[6000:] = rng.uniform(-80, 80, (3000, 3))
    header = laspy.LasHeader(version="1.4", point_format=6)
    header.add_crs(pyproj.CRS("EPSG:2992"))
    tile = laspy.LasData(header)
    tile.x, tile.y, tile.z = (points + np.array([636_000, 849_000, 400])).T
    tile.classification = np.repeat([6, 2], [6000, 3000])
    path = tmp_path_factory.mktemp("lidar") / "tile.laz"
    tile.write(path)
    return path


def test_lidar_is_filtered_and_its_lengths_are_metres(tile_in_feet, tmp_path):
    result = run_for_result("analyze", tile_in_feet, "--classes", 6, out=tmp_path)
    assert (result["n_points"], result["n_used"], result["crs"]) == (9000, 6000, "EPSG:2992")
    assert result["center"] == pytest.approx([636_000, 849_000, 400], abs=1.5)
    angles = sorted((spoke["bearing"], spoke["slope"]) for spoke in result["spokes"])
    assert np.ravel(angles) == pytest.approx([60, 10, 240, -10], abs=1)
    assert column(result, "elliptical_radius") == pytest.approx([31 * FOOT] * 2, rel=0.1)


def test_a_bad_tile_is_skipped_with_status_3(tile_in_feet, tmp_path):
    (tmp_path / "bad.laz").write_bytes(b"")
    result = run_for_result("analyze", tile_in_feet, tmp_path / "bad.laz", out=tmp_path, status=3)
    assert "bad.laz" in result["skipped"][0]["file"]


@pytest.mark.parametrize(
    ("points", "cause"),
    [
        (np.arange(9.0)[:, None], "two or more dimensions"),
        (np.ones(9), "shape (9,)"),
        (np.ones((4, 3, 2)), "shape (4, 3, 2)"),
        (np.array([[0, 1, 2], [1, np.inf, 0], [3, 1, 1]]), "infinite"),
        (np.full((5, 2), np.nan), "missing"),
    ],
)
def test_a_cloud_that_cannot_be_analysed_is_refused_by_name(tmp_path, points, cause):
    for told in (cause, "cloud.npy"):
        assert_refused("analyze", saved(tmp_path, points), out=tmp_path / "o", status=1, cause=told)


def test_mistakes_leave_nothing_behind(tile_in_feet, tmp_path):
    for arguments, status, cause in [
        ([tmp_path / "absent.zarr"], 1, "absent.zarr"),
        ([saved(tmp_path, np.empty((0, 3)))], 1, "cloud.npy: it is empty"),
        ([tile_in_feet, "--classes", "9"], 1, "classes present: 2, 6"),
        ([tile_in_feet, "--z", "900:"], 1, "leave none"),
        (["paper:", "--center", "1,2"], 2, "3 finite numbers"),
        (["paper:", "--center", "middle"], 2, "geometric, coordinate, vertex"),
        (["paper:", "--method", "quadratic"], 1, "2 dimensions"),
        (["paper:", "--n-neighbors", "0"], 2, "--n-neighbors"),
        (["paper:", "--significance", "2"], 2, "--significance"),
        (["paper:", "--seed", "-1"], 2, "--random-state"),
        (["paper:", "--center-norm", "0.5"], 2, "not a norm"),
        (["paper:", "--center-norm", "absent:norm"], 2, "PYTHONPATH"),
        (["paper:", "--center-norm", "math:atan2"], 2, "norm atan2 failed (TypeError"),
        (["paper:", "--radius-norm", "json:loads"], 2, "norm loads failed"),
        (["paper:", "--method", "paper", "--angle-norm", "builtins:str"], 2, "norm str failed"),
        (["paper:", "--starts", "1,0,0;1"], 2, "--starts"),
        (["paper:", "--radius-at", "0,0,0"], 2, "--radius-at"),
        (["paper:", "--classes", "2"], 2, "filter"),
        (["paper:axes=2"], 2, "1 or 4"),
        (["paper:axis=4"], 2, "axis"),
    ]:
        assert_refused("analyze", *arguments, out=tmp_path / "out", status=status, cause=cause)


def test_weights_and_text_groups_come_from_columns(tmp_path):
    points = make_star(3, 2, n_points=3000, seed=2).points
    weights = np.where(points[:, 0] > 0, 3.0, 1.0)
    tracks = [f"track {row // 3}" for row in range(len(points))]
    table = pd.DataFrame({"track": tracks, "a": points[:, 0], "mass": weights, "b": points[:, 1]})
    table.to_parquet(path := tmp_path / "cloud.parquet")
    options = ("--weights", "mass", "--groups", "track", "--center", "auto")
    result = run_for_result("analyze", path, *options, out=tmp_path / "out")
    model = mcda.MCDA().fit(points, sample_weight=weights, groups=tracks)
    assert (result["columns"], result["settings"]["weights"]) == (["a", "b"], "mass")
    assert (result["center_kind"], result["n_searched"]) == (model.center_kind_, 3000)
    assert result["median"] == pytest.approx(mcda.geometric_median(points, weights), abs=1e-6)
    assert column(result, "direction") == pytest.approx(model.directions_)


def test_a_negative_weight_is_named_with_its_file(tmp_path):
    (path := tmp_path / "cloud.csv").write_text("a,b,mass\n1,2,1\n3,4,-1\n5,7,1\n")
    cause = "cloud.csv: Row 1 (counting from 0) has the weight -1"
    assert_refused("analyze", path, "--weights", "mass", out=tmp_path / "o", status=1, cause=cause)


def test_rows_with_no_weight_are_said_not_to_be_searched(tmp_path):
    points = make_star(3, 2, n_points=3000, seed=2).points
    np.save(path := tmp_path / "cloud.npy", np.c_[points, np.arange(3000) % 2])
    run_for_result("analyze", path, "--weights", "3", out=tmp_path / "out")
    page = (tmp_path / "out" / "report.html").read_text()
    assert "1,500 points were searched; the rest have no weight" in page
