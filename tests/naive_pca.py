"""The L1-PCA family in plain NumPy and SciPy, as published: oracles for tests, peers for timing."""

import shutil
import subprocess
import tempfile
from functools import cache
from itertools import combinations_with_replacement, product
from pathlib import Path
from types import SimpleNamespace

import numpy as np
from scipy.optimize import linprog


def lad(design, response):
    """Least absolute deviations, through the dual linear programme."""
    solution = linprog(-response, A_eq=design.T, b_eq=np.zeros(design.shape[1]), bounds=(-1, 1))
    return -solution.eqlin.marginals


def brute_force(X, n_components):
    """The largest nuclear norm of XᵀB over every sign matrix B."""
    sums = np.array([(1, *signs) for signs in product((1, -1), repeat=len(X) - 1)]) @ X
    choices = np.array(list(combinations_with_replacement(range(len(sums)), n_components)))
    return np.linalg.svd(sums[choices], compute_uv=False).sum(axis=1).max()


def bit_flipping(X, n_components):
    """The objective of bit flipping from the leading singular vector, with the cheap update."""
    leading = np.linalg.svd(X, full_matrices=False)[0][:, :1]
    signs = np.tile(np.where(leading >= 0, 1.0, -1.0), n_components)
    free, squares = np.ones(signs.shape, bool), (X**2).sum(axis=1)
    while True:
        sums = X.T @ signs
        gram, products = sums.T @ sums, X @ sums
        values = np.empty(signs.shape)
        for k in range(n_components):
            flipped, change = np.tile(gram, (len(X), 1, 1)), 2 * signs[:, [k]] * products
            flipped[:, k, :] -= change
            flipped[:, :, k] -= change
            flipped[:, k, k] += 4 * squares
            values[:, k] = np.sqrt(np.linalg.eigvalsh(flipped).clip(0)).sum(axis=1)
        best = np.unravel_index(np.where(free, values, -1).argmax(), signs.shape)
        if free[best] and values[best] > np.linalg.norm(sums, "nuc") * (1 + 1e-12):
            signs[best], free[best] = -signs[best], False
        elif free.all():
            left, _, right = np.linalg.svd(sums, full_matrices=False)
            return np.abs(X @ left @ right).sum()
        else:
            free[:] = True


def l1pca_star(X):
    """Every component, most important first, and the points as projected into each dimension."""
    Y, W = X - np.median(X, axis=0), np.eye(X.shape[1])
    components, projected = [], {}
    for m in range(X.shape[1], 1, -1):
        others = [np.delete(Y, j, axis=1) for j in range(m)]
        fits = [others[j] @ lad(others[j], Y[:, j]) for j in range(m)]
        j = np.argmin([np.abs(Y[:, j] - fits[j]).sum() for j in range(m)])
        Y[:, j] = fits[j]
        V = np.linalg.svd(Y, full_matrices=False)[2].T
        components.append(W @ V[:, -1])
        Y, W = Y @ V[:, :-1], W @ V[:, :-1]
        projected[m - 1] = Y @ W.T
    return np.array([W[:, 0], *components[::-1]]), projected


@cache
def has_pcapp():
    command = ["Rscript", "-e", "library(pcaPP)"]
    return (
        bool(shutil.which("Rscript"))
        and not subprocess.run(command, capture_output=True).returncode
    )


def pcaproj(X, n_components, scale):
    """The answer of R's pcaPP::PCAproj, and the seconds that it took inside R."""
    script = f"""X <- as.matrix(read.table("X")); library(pcaPP)
        took <- system.time(fit <- PCAproj(X, {n_components}, "{scale}"))["elapsed"]
        writeBin(unname(c(took, fit$center, fit$sdev, fit$loadings)), "fit")"""
    with tempfile.TemporaryDirectory() as folder:
        np.savetxt(Path(folder) / "X", X)
        subprocess.run(["Rscript", "-e", script], cwd=folder, check=True)
        values = np.fromfile(Path(folder) / "fit")
    seconds, center, scales, loadings = np.split(values, np.cumsum([1, X.shape[1], n_components]))
    components = loadings.reshape(n_components, -1)
    return SimpleNamespace(seconds=seconds[0], center=center, scales=scales, components=components)
