"""Differences from the answers of pcaPP, pcaL1 and the L1-PCA authors' solvers.

Each comparison yields, for each entry, the gap in components and the relative gap in objective.
"""

import json
from functools import partial

import numpy as np

from mcda import L1PCA, L1PCAStar, ProjectionPursuitPCA


def entries(folder, kind, reproduced_only=True):
    for path in sorted(folder.glob("*.csv")):
        listed = json.loads(path.with_suffix(".json").read_text()).get(kind, [])
        for entry in listed if isinstance(listed, list) else [listed]:
            if entry.get("reproduced", True) or not reproduced_only:
                yield np.loadtxt(path, delimiter=",", skiprows=1), entry


def axis_gap(found, expected):
    """The largest difference between rows that are defined up to sign, or a complex phase."""
    turns = np.sign((found.conj() * expected).sum(axis=1, keepdims=True))
    return np.abs(found * turns - expected).max()


def relative_gap(found, expected):
    return np.abs(np.divide(found, expected) - 1).max()


def projection_pursuit(folder):
    for X, entry in entries(folder, "PCAproj"):
        options = entry["k"], entry["method"], entry["update"], entry["center"]
        model = ProjectionPursuitPCA(*options).fit(X)
        gap = axis_gap(model.components_, entry["components"])
        yield gap, relative_gap(model.scales_, entry["sdev"])


def l1pca_star(folder):
    for X, entry in entries(folder, "l1pcastar"):
        yield axis_gap(L1PCAStar(X.shape[1]).fit(X).components_, entry["components"]), 0.0


def kwak(folder):
    for X, entry in entries(folder, "pcal1"):
        init = {"l2pca": "pca", "maxx": "longest"}[entry["initialize"]]
        model = L1PCA(entry["k"], "greedy", "coordinate", init=init).fit(X)
        gap = axis_gap(model.components_, entry["components"])
        yield gap, relative_gap(model.objective_, entry["objective"])


def bit_flipping(folder):
    for X, entry in entries(folder, "bit_flipping"):
        model = L1PCA(entry["k"], "bit_flipping", None).fit(X)
        yield 0.0, relative_gap(model.objective_, entry["objective"])


def exact(folder, solver, max_points=np.inf):
    for X, entry in entries(folder, "exact"):
        if len(X) <= max_points:
            model = L1PCA(entry["k"], solver, None).fit(X)
            assert model.certified_
            order = np.abs(entry["components"] @ model.components_.T).argmax(axis=1)
            gap = axis_gap(model.components_[order], entry["components"])
            yield gap, relative_gap(model.objective_, entry["objective"])


def complex_maxima(folder, solver):
    for X, entry in entries(folder, "complex"):
        model = L1PCA(1, solver, None).fit(X.view(np.complex128))
        expected = entry["component_real"] + 1j * np.array(entry["component_imag"])
        gap = axis_gap(model.components_, expected)
        yield gap, relative_gap(model.objective_, entry["objective"])


def auto_over_peers(folder):
    """The ratio of `auto`'s objective to that of each run of bit flipping and Kwak's method."""
    for kind, center in (("bit_flipping", None), ("pcal1", "coordinate")):
        for X, entry in entries(folder, kind, reproduced_only=False):
            yield L1PCA(entry["k"], center=center).fit(X).objective_ / entry["objective"]


COMPARISONS = {
    "projection pursuit": projection_pursuit,
    "L1-PCA*": l1pca_star,
    "Kwak's method": kwak,
    "bit flipping": bit_flipping,
    "optima, polynomial": partial(exact, solver="polynomial"),
    "optima, exhaustive": partial(exact, solver="exhaustive", max_points=30),
    "optima, auto": partial(exact, solver="auto"),
    "complex, auto": partial(complex_maxima, solver="auto"),
    "complex, fixed point": partial(complex_maxima, solver="fixed_point"),
    "complex, coordinate ascent": partial(complex_maxima, solver="coordinate_ascent"),
}
