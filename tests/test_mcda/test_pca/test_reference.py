"""The answers of pcaPP, pcaL1 and the L1-PCA authors' solvers."""

import json

import numpy as np
import pytest

from mcda import L1PCA, L1PCAStar, ProjectionPursuitPCA


@pytest.fixture
def entries(shared):
    def of_kind(kind):
        found = []
        for path in sorted((shared / "reference").glob("*.csv")):
            listed = json.loads(path.with_suffix(".json").read_text()).get(kind, [])
            X = np.loadtxt(path, delimiter=",", skiprows=1)
            found += [(X, entry) for entry in (listed if isinstance(listed, list) else [listed])]
        assert found
        return found

    return of_kind


def assert_same_axes(found, expected):
    signs = np.sign((found * expected).sum(axis=1, keepdims=True))
    np.testing.assert_allclose(found * signs, expected, rtol=0, atol=1e-7)


def test_projection_pursuit(entries):
    for X, entry in entries("PCAproj"):
        if entry["reproduced"]:
            options = entry["k"], entry["method"], entry["update"], entry["center"]
            model = ProjectionPursuitPCA(*options).fit(X)
            assert_same_axes(model.components_, entry["components"])
            np.testing.assert_allclose(model.scales_, entry["sdev"], rtol=1e-9)


def test_l1pca_star(entries):
    for X, entry in entries("l1pcastar"):
        if entry["reproduced"]:
            assert_same_axes(L1PCAStar(X.shape[1]).fit(X).components_, entry["components"])


def test_kwak(entries):
    for X, entry in entries("pcal1"):
        init = {"l2pca": "pca", "maxx": "longest"}[entry["initialize"]]
        if entry["reproduced"]:
            model = L1PCA(entry["k"], "greedy", "coordinate", init=init).fit(X)
            assert_same_axes(model.components_, entry["components"])
            assert model.objective_ == pytest.approx(entry["objective"], rel=1e-9)
        automatic = L1PCA(entry["k"], center="coordinate").fit(X)
        assert automatic.objective_ >= entry["objective"] * (1 - 1e-12)


def test_bit_flipping(entries):
    for X, entry in entries("bit_flipping"):
        if entry["reproduced"]:
            model = L1PCA(entry["k"], "bit_flipping", None).fit(X)
            assert model.objective_ == pytest.approx(entry["objective"], rel=1e-9)
        assert L1PCA(entry["k"], center=None).fit(X).objective_ >= entry["objective"] * (1 - 1e-12)


@pytest.mark.parametrize("solver", ["polynomial", "exhaustive", "auto"])
def test_exact_optima(entries, solver):
    for X, entry in entries("exact"):
        if solver == "exhaustive" and len(X) > 30:
            continue
        model = L1PCA(entry["k"], solver, None).fit(X)
        assert model.certified_
        assert model.objective_ == pytest.approx(entry["objective"], rel=1e-9)
        order = np.abs(entry["components"] @ model.components_.T).argmax(axis=1)
        assert_same_axes(model.components_[order], entry["components"])


@pytest.mark.parametrize("solver", ["auto", "fixed_point", "coordinate_ascent"])
def test_complex_maxima(entries, solver):
    for X, entry in entries("complex"):
        model = L1PCA(1, solver, None).fit(X.view(np.complex128))
        assert model.objective_ == pytest.approx(entry["objective"], rel=1e-9)
        expected = entry["component_real"] + 1j * np.array(entry["component_imag"])
        assert abs(np.vdot(expected, model.components_[0])) == pytest.approx(1, abs=1e-12)
