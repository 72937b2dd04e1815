"""L1-norm principal component analysis."""

import warnings
from typing import Any, Self

import numpy as np
from sklearn.exceptions import ConvergenceWarning
from sklearn.utils import check_random_state

from mcda.center import locate_center
from mcda.estimators.subspace import SubspaceEstimator, require_choice, require_count
from mcda.estimators.validation import by_column_name
from mcda.pca.basis import orient
from mcda.pca.solve import SOLVERS, Search, check_solver


class L1PCA(SubspaceEstimator):
    """Orthonormal components that maximise the sum of the points' absolute scores.

    Parameters
    ----------
    n_components : int
        How many components. They are found together, so those of a smaller fit differ.
    solver : str
        "auto" is exact where that takes a second or two, and otherwise keeps the best of the
        local methods that suit the size. "exhaustive" and "polynomial" are exact, and refuse a
        problem that would take hours. "bit_flipping", "greedy" (Kwak), "fixed_point" (Nie) and
        "coordinate_ascent" (one component) are local. Dask and Zarr arrays need "auto",
        "fixed_point" or "greedy"; complex points need "auto", "fixed_point" or
        "coordinate_ascent".
    center : "geometric", "coordinate", None or array of shape (n_features,)
        The median to subtract, none, or a point.
    n_init : "auto" or int
        Starts of a local solver: the published one, then random ones. "auto" means one, except
        that `solver="auto"` takes as many as are cheap. The greedy solver always has one.
    init : "pca" or "longest"
        Whether the greedy solver starts each component from the leading singular vector or from
        the longest point.
    max_iter : int
        Steps that one climb may take. Bit flipping always runs to its end.
    random_state : int, RandomState or None
        Seeds the random starts.

    Attributes
    ----------
    components_ : array of shape (n_components, n_features)
        In falling order of their share of the objective; the greedy solver's in the order found.
    center_ : array of shape (n_features,)
    objective_ : float
        The sum of absolute scores.
    certified_ : bool
        Whether `objective_` is proven to be the global maximum.
    upper_bound_ : float
        No components score more than this. It equals `objective_` if that is certified.
    solver_ : str
        The solver that gave the answer.
    n_iter_ : int
        Steps, sweeps or flips of the winning climb.
    """

    _allows_complex = True

    def __init__(
        self,
        n_components: int = 1,
        solver: str = "auto",
        center: Any = "geometric",
        *,
        n_init: int | str = "auto",
        init: str = "pca",
        max_iter: int = 10_000,
        random_state: Any = 0,
    ) -> None:
        self.n_components = n_components
        self.solver = solver
        self.center = center
        self.n_init = n_init
        self.init = init
        self.max_iter = max_iter
        self.random_state = random_state

    def fit(self, X: Any, y: None = None) -> Self:
        """Fit a NumPy, Dask or Zarr array or a DataFrame, with one point a row."""
        require_choice("solver", self.solver, SOLVERS)
        require_choice("init", self.init, ("pca", "longest"))
        require_count("max_iter", self.max_iter)
        if self.n_init != "auto":
            require_count("n_init", self.n_init)
        cloud = self._validate_cloud(X)
        check_solver(self.solver, cloud, self.n_components)

        center = locate_center(cloud, by_column_name(self, "center", self.center))
        seed = check_random_state(self.random_state).randint(2**31 - 1)
        search = Search(cloud, center, int(self.n_components), self.max_iter, seed)
        n_starts = None if self.n_init == "auto" else int(self.n_init)
        solution, self.solver_, self.upper_bound_ = search.run(self.solver, n_starts, self.init)
        if not solution.converged:
            warnings.warn(
                f"L1PCA was still improving after max_iter={self.max_iter} steps; raise it.",
                ConvergenceWarning,
                stacklevel=2,
            )
        order = slice(None) if self.solver == "greedy" else np.argsort(-solution.sums)
        self.center_, self.components_ = center, orient(solution.basis.T[order])
        self.objective_, self.n_iter_ = solution.objective, solution.n_steps
        self.certified_ = bool(self.upper_bound_ == self.objective_)
        return self
