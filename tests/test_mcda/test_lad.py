import numpy as np
import pytest

from mcda.lad import fit_lad
from tests import naive_pca


def draw_problem(kind, rng):
    n, p = rng.integers(1, 120), rng.integers(1, 7)
    table = rng.standard_normal((n, p + 1))
    if kind == "cauchy":
        table /= np.abs(rng.standard_normal((n, 1)))
    elif kind == "lattice":
        table = rng.integers(-2, 3, (n, p + 1)).astype(float)
    elif kind == "binary":
        table = rng.integers(0, 2, (n, p + 1)).astype(float)
    elif kind == "repeated":
        table = table[rng.integers(0, 1 + n // 8, n)]
    elif kind == "low rank":
        table[:, 1:] = table[:, :2] @ rng.integers(-1, 2, (2, p))
        table[:, 0] += rng.standard_normal(n)
    elif kind == "mostly exact":
        table[:, 0] = table[:, 1:].sum(axis=1) + table[:, 0] * (rng.random(n) < 0.3)
    return table[:, 1:], table[:, 0]


KINDS = ["gaussian", "cauchy", "lattice", "binary", "repeated", "low rank", "mostly exact"]


@pytest.mark.parametrize("kind", KINDS)
def test_no_worse_than_a_linear_programme(kind):
    for seed in range(40):
        design, response = draw_problem(kind, np.random.default_rng(seed))
        ours = np.abs(response - design @ fit_lad(design, response)).sum()
        theirs = np.abs(response - design @ naive_pca.lad(design, response)).sum()
        assert ours <= theirs + 1e-10 * np.abs(response).sum(), seed


def test_units_do_not_matter():
    rng = np.random.default_rng(0)
    design, response = rng.standard_normal((200, 3)), rng.standard_normal(200)
    units = np.array([1e-150, 1.0, 1e150])
    rescaled = fit_lad(design * units, response * 1e100) * units / 1e100
    np.testing.assert_allclose(rescaled, fit_lad(design, response), rtol=1e-10)


def test_a_wild_response_does_not_move_the_fit():
    rng = np.random.default_rng(1)
    design, response = rng.standard_normal((200, 3)), rng.standard_normal(200)
    response[0] = 100
    tame = fit_lad(design, response)
    response[0] = 1e18
    np.testing.assert_allclose(fit_lad(design, response), tame, rtol=1e-10)
