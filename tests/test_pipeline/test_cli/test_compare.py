import json
import re

import numpy as np
import pytest
import zarr

import mcda
from mcda.datasets import make_paper, make_star
from pipeline.analysis import compare
from tests.commands import assert_refused, run, run_for_result

PCAS = ["PCA", "L1PCA", "ProjectionPursuitPCA", "L1PCAStar"]


def compared(folder, points, *options):
    np.save(folder / "cloud.npy", points)
    result = run_for_result("compare", folder / "cloud.npy", *options, out=folder / "out")
    return result, {method["name"]: method for method in result["methods"]}


def degrees(first, second):
    return np.degrees(np.arccos(np.minimum(np.abs(np.array(first) @ np.transpose(second)), 1)))


def test_each_method_gives_its_own_answer(tmp_path):
    X = make_paper(4, clutter=0.1, n_points=2000, seed=3).points + 50
    result, methods = compared(tmp_path, X)
    assert list(methods) == ["MCDA", *PCAS]
    assert (result["format_version"], result["n_points"], result["n_used"]) == (1, 2000, 2000)
    assert all(method["status"] == "ok" and method["seconds"] > 0 for method in methods.values())
    for model in (mcda.L1PCA(2), mcda.ProjectionPursuitPCA(2), mcda.L1PCAStar(2)):
        found = methods[type(model).__name__]
        np.testing.assert_allclose(found["directions"], model.fit(X).components_, atol=1e-9)
        np.testing.assert_allclose(found["center"], model.center_)
    spokes = mcda.MCDA().fit(X).directions_
    np.testing.assert_allclose(methods["MCDA"]["directions"], spokes, atol=1e-9)
    classical = np.linalg.eigh(np.cov(X.T))[1].T[[-1, -2]]
    assert degrees(methods["PCA"]["directions"], classical).diagonal().max() < 1e-4

    assert len(result["angles"]) == 10
    for pair in result["angles"]:
        first, second = (methods[pair[key]]["directions"] for key in ("first", "second"))
        np.testing.assert_allclose(pair["degrees"], degrees(first, second), atol=1e-5)
    assert methods["PCA"]["degrees_from_spokes"][0] > 20  # It follows the clutter.
    assert methods["ProjectionPursuitPCA"]["degrees_from_spokes"][0] < 10


def test_the_summary_and_the_report_show_every_method(tmp_path):
    outcome = run("compare", "paper:n_points=1000", "--out", tmp_path)
    assert [line.split()[0] for line in outcome.stdout.splitlines()] == ["method", "MCDA", *PCAS]
    report = (tmp_path / "report.html").read_text("utf-8")
    assert report.count("<figure") == 15 and report.count("<strong>L1PCAStar</strong>") == 3
    angles = json.loads((tmp_path / "result.json").read_bytes())["angles"]
    assert f">{angles[-1]['degrees'][0][1]:.1f}</td>" in report


def test_an_array_too_large_to_load_is_streamed_and_never_sampled(tmp_path, monkeypatch):
    X = make_paper(3, n_points=6000, seed=1).points
    zarr.create_array(tmp_path / "cloud.zarr", data=X, chunks=(1000, 3))
    monkeypatch.setattr("pipeline.analysis.cloud.MEMORY_VALUES", 3000)
    monkeypatch.setattr(compare, "LOADED_VALUES", 3000)
    result = run_for_result(
        "compare", tmp_path / "cloud.zarr", "--components", 1, out=tmp_path / "o"
    )
    spokes, classical, l1, *others = result["methods"]
    assert len(spokes["directions"]) == 2
    np.testing.assert_allclose(classical["center"], X.mean(axis=0))
    expected = mcda.L1PCA(solver="fixed_point").fit(X).components_
    np.testing.assert_allclose(l1["directions"], expected, atol=1e-7)
    for method in others:
        assert (method["status"], method["seconds"], method["directions"]) == ("not_run", None, [])
        assert "all 6,000 points in memory" in method["note"]
    assert len(result["angles"]) == 3


def test_a_method_that_would_take_too_long_is_left_out(tmp_path):
    _, methods = compared(tmp_path, make_paper(2, n_points=30_000).points, "--time-limit", 1)
    assert [name for name in PCAS if methods[name]["status"] != "ok"] == ["ProjectionPursuitPCA"]
    assert "--time-limit" in methods["ProjectionPursuitPCA"]["note"]


def test_the_sample_that_mcda_searches_is_stated(tmp_path):
    X = make_paper(2, n_points=2000).points
    _, methods = compared(tmp_path, X, "--method", "paper", "--shard-size", 500)
    assert methods["MCDA"]["note"].endswith("spokes, sought in a sample of 500")
    assert compared(tmp_path, X)[1]["MCDA"]["note"] == "2 spokes"


def test_only_mcda_runs_with_missing_values(tmp_path):
    X = make_paper(3, n_points=2000).points
    X[:7, 1] = np.nan
    result, methods = compared(tmp_path, X)
    assert len(methods["MCDA"]["directions"]) == 2 and result["angles"] == []
    assert all("missing in 7 rows" in methods[name]["note"] for name in PCAS)


def test_mcda_takes_the_options_of_analyze(tmp_path):
    star = make_star(3, n_points=1500)
    vertex = ",".join(map(str, star.center))
    _, methods = compared(tmp_path, star.points, f"--center={vertex}", "--components", 1)
    np.testing.assert_allclose(methods["MCDA"]["center"], star.center)
    assert len(methods["L1PCA"]["directions"]) == 1


@pytest.mark.parametrize("shape", [(1, 3), (2, 2), (300, 3), (6, 40)])
@pytest.mark.parametrize("spread", [0, 1e-100, 1, 1e100])
def test_clouds_without_structure_are_still_compared(tmp_path, shape, spread):
    _, methods = compared(tmp_path, spread * np.random.default_rng(0).standard_normal(shape))
    for name in PCAS:
        lengths = np.linalg.norm(methods[name]["directions"], axis=1)
        np.testing.assert_allclose(lengths, [1, 1])
    assert not re.search(r"(?<![a-z])nan", (tmp_path / "out" / "report.html").read_text("utf-8"))


@pytest.mark.parametrize(
    ("value", "options", "status", "cause"),
    [
        (1, ["--components", 4], 2, "at most 3"),
        (1, ["--components", 0], 2, "--components"),
        (1, ["--time-limit", -1], 2, "--time-limit"),
        (np.inf, [], 1, "infinite"),
    ],
)
def test_mistakes_are_named(tmp_path, value, options, status, cause):
    X = make_paper(3, n_points=100).points
    X[5, 1] = value
    np.save(path := tmp_path / "cloud.npy", X)
    assert_refused("compare", path, *options, out=tmp_path / "out", status=status, cause=cause)
