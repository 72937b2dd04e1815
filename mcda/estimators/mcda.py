"""ℓ1 Major Component Detection and Analysis, as a scikit-learn estimator."""

from functools import partial
from numbers import Integral
from typing import Any, Self

import numpy as np
from sklearn.base import BaseEstimator, ClassNamePrefixFeaturesOutMixin, TransformerMixin
from sklearn.utils import Tags, check_random_state
from sklearn.utils.validation import check_is_fitted

from mcda.arrays import Floats
from mcda.estimators.validation import by_column_name, map_points, validate_cloud
from mcda.norms import Norm
from mcda.spokes.classify import Classifier
from mcda.spokes.search import find_spokes
from mcda.spokes.settings import Settings


class MCDA(ClassNamePrefixFeaturesOutMixin, TransformerMixin, BaseEstimator):
    """Find the spokes of a point cloud: the one-sided directions in which it reaches out.

    `X` is a NumPy array, a DataFrame, or a Dask or Zarr array, which is never loaded whole. NaN
    marks a missing entry.

    Parameters
    ----------
    center : "geometric", "coordinate", "vertex" or a point
        "vertex" is where the arms meet, for V, L, T and other one-sided shapes.
    method : "auto", "paper" or "quadratic"
        "auto" reports significant spokes only. The others are the published methods, which report
        every local maximum; "quadratic" is for two dimensions.
    n_neighbors : "auto", int or float
        The paper's I: a count, or a fraction of the points in a shard.
    neighbors : "auto", "exact" or "pynndescent"
    random_state : int, RandomState or None
    significance : float
        The greatest chance of reporting any spoke that is not there.
    shard_size : int, optional
        The most points in one neighbour graph. Larger shards find rarer spokes.
    center_norm : float or function
        The geometric centre has the least sum of distances in this ℓp norm, or the user's.
    center_power : bool
        Sum the p-th powers of those distances instead.
    radius_norm, angle_norm : float or function, optional
        The norm of the radii, and that of the difference of two directions.
    neighbor_angle : float, optional
        For the published methods: neighbourhoods of this many radians, not of a count.
    levels : int
        How many times the median radius is taken over the neighbours.
    starts : "all", "random", "orthogonal" or (s, n) array
        For the published methods: where the climbs start.
    n_starts : int
        The number of random or orthogonal starts.

    Attributes
    ----------
    center_ : (n,) array
    origin_ : (n,) array
        Where the spokes start: `center_`, but above 256 dimensions their vertex.
    directions_ : (k, n) array
        Unit vectors, longest first. k may be 0.
    radii_ : (k,) array
        The median radius observed about each direction.
    elliptical_radii_ : (k,) array
        The median radius on the axis itself; NaN where no ellipse fits.
    counts_ : (k,) array
        The points that `predict` gives to each spoke.
    widths_ : (k,) array
        The median angle between those points and the direction, in radians.
    standard_errors_ : (k,) array
        The root mean square angle by which each direction errs, in radians.
    confidence_angles_ : (k,) array
        The true direction is within this angle 95% of the time.
    p_values_ : (k,) array
        Adjusted for the number of tests.
    clutter_directions_ : (c, n) array
        Detached groups, which are not spokes, largest first.
    clutter_radii_, clutter_counts_ : (c,) arrays
    n_incomplete_, n_empty_ : int
        The rows with some, and with all, of their values missing.
    n_sampled_ : int
        The rows that were searched for spokes.
    """

    def __init__(
        self,
        center: Any = "geometric",
        method: str = "auto",
        n_neighbors: int | float | str = "auto",
        neighbors: str = "auto",
        random_state: Any = 0,
        *,
        significance: float = 0.01,
        shard_size: int | None = None,
        center_norm: Norm = 2,
        center_power: bool = False,
        radius_norm: Norm | None = None,
        angle_norm: Norm | None = None,
        neighbor_angle: float | None = None,
        levels: int = 2,
        starts: Any = "all",
        n_starts: int = 20,
    ) -> None:
        self.center = center
        self.method = method
        self.n_neighbors = n_neighbors
        self.neighbors = neighbors
        self.random_state = random_state
        self.significance = significance
        self.shard_size = shard_size
        self.center_norm = center_norm
        self.center_power = center_power
        self.radius_norm = radius_norm
        self.angle_norm = angle_norm
        self.neighbor_angle = neighbor_angle
        self.levels = levels
        self.starts = starts
        self.n_starts = n_starts

    def fit(self, X: Any, y: Any = None) -> Self:
        """Find the spokes of the rows of `X`. `y` is ignored."""
        seed = self.random_state
        seed = seed if isinstance(seed, Integral) else check_random_state(seed).randint(2**31)
        cloud = validate_cloud(self, X)
        named = {key: by_column_name(self, key, getattr(self, key)) for key in ("center", "starts")}
        settings = Settings(**self.get_params(deep=False) | named | {"random_state": int(seed)})
        self._star = star = find_spokes(cloud, settings)
        spokes, clutter, shape = star.spokes, star.clutter, (-1, len(star.center))
        self.center_, self.origin_ = star.center, star.origin
        self.directions_ = np.reshape([spoke.direction for spoke in spokes], shape)
        self.radii_ = np.array([spoke.radius for spoke in spokes])
        self.elliptical_radii_ = np.array([spoke.elliptical_radius for spoke in spokes])
        self.counts_ = np.array([spoke.n_points for spoke in spokes], np.int64)
        self.widths_ = np.array([spoke.width for spoke in spokes])
        self.standard_errors_ = np.array([spoke.standard_error for spoke in spokes])
        self.confidence_angles_ = np.array([spoke.confidence_angle for spoke in spokes])
        self.p_values_ = np.array([spoke.p_value for spoke in spokes])
        self.clutter_directions_ = np.reshape([group.direction for group in clutter], shape)
        self.clutter_radii_ = np.array([group.radius for group in clutter])
        self.clutter_counts_ = np.array([group.n_points for group in clutter], np.int64)
        self.n_incomplete_, self.n_empty_ = star.n_incomplete, star.n_empty
        self.n_sampled_, self._n_features_out = star.n_sampled, len(spokes)
        return self

    def predict(self, X: Any) -> Any:
        """Give each row's index in `directions_`, or -1; as a Dask array if `X` is chunked."""
        check_is_fitted(self)
        return map_points(self, X, self._star.classifier.label, allow_nan=True)

    def fit_predict(self, X: Any, y: Any = None) -> Any:
        """Fit, then give each row's spoke."""
        return self.fit(X).predict(X)

    def transform(self, X: Any) -> Any:
        """Give the (N, k) signed distances from `origin_` along the spokes; NaN if empty."""
        check_is_fitted(self)
        along = partial(_along, self._star.classifier, self.origin_, self.directions_)
        return map_points(self, X, along, allow_nan=True)

    def median_radius(self, directions: Any) -> Floats:
        """Give the paper's median radius in one direction, or in each row of a table of them."""
        check_is_fitted(self)
        return self._star.median_radius(by_column_name(self, "directions", directions))

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.input_tags.allow_nan = True
        return tags


def _along(classifier: Classifier, origin: Floats, directions: Floats, points: Floats) -> Floats:
    along = (classifier.complete(points) - origin) @ directions.T
    along[np.isnan(points).all(axis=1)] = np.nan
    return along
