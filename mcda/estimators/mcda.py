"""ℓ1 Major Component Detection and Analysis, as a scikit-learn estimator."""

import warnings
from functools import partial
from numbers import Integral
from operator import add
from typing import Any, Self

import numpy as np
from sklearn.base import BaseEstimator, ClassNamePrefixFeaturesOutMixin, TransformerMixin
from sklearn.utils import Tags, check_random_state
from sklearn.utils.metaestimators import available_if
from sklearn.utils.validation import check_is_fitted

from mcda.arrays import Floats
from mcda.center.entries import refuse_infinity
from mcda.clouds import Block, without_weightless
from mcda.errors import DataError, FitWarning
from mcda.estimators.display import draw_star, spoke_frame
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
    center : "auto", "geometric", "coordinate", "vertex" or a point
        "auto" is the vertex, where the arms of a V, L or T meet, if the spokes show one, and
        otherwise the geometric median.
    method : "auto", "paper" or "quadratic"
        "auto" reports significant spokes only. The others are the published methods, which report
        every local maximum; "quadratic" is for two dimensions.
    n_neighbors : "auto", int or float
        The paper's I: a count, or a fraction of the points in a shard.
    neighbors : "auto", "exact" or "pynndescent"
    random_state : int, RandomState or None
    search : "auto" or "all"
        "auto" searches a sample and all of the farthest points. With "all", every point enters a
        neighbour graph, which finds rare spokes within the body of a large cloud.
    symmetric : bool
        A point and its mirror image through the centre mean the same, so spokes come in pairs.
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
        Where the spokes start.
    center_kind_ : "geometric", "vertex", "coordinate" or "given"
    median_ : (n,) array
        The geometric median, wherever the spokes start.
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
    n_sampled_, n_searched_ : int
        The rows in the uniform sample, and all those that were searched for spokes.
    searched_beyond_ : float
        Every point that is farther than this from `origin_` was searched.
    detection_limit_, far_detection_limit_ : float
        A narrow spoke with fewer points could have been missed: anywhere, and that far out.
    warnings_ : tuple of str
        Why the spokes describe the cloud badly, if they do. Each is raised as a `FitWarning`.
    """

    def __init__(
        self,
        center: Any = "auto",
        method: str = "auto",
        n_neighbors: int | float | str = "auto",
        neighbors: str = "auto",
        random_state: Any = 0,
        *,
        search: str = "auto",
        symmetric: bool = False,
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
        self.search = search
        self.symmetric = symmetric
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

    def fit(self, X: Any, y: Any = None, sample_weight: Any = None, groups: Any = None) -> Self:
        """Find the spokes of the rows of `X`. `y` is ignored.

        Parameters
        ----------
        sample_weight : (N,) NumPy, pandas, Dask or Zarr array, optional
            Each row's share in the centre, directions and radii. Only ratios matter, so a greater
            weight is no further evidence. A row of weight 0 is absent.
        groups : (N,) array of any of those kinds, optional
            Numbers or text. Rows with one label depend on each other, as a track's points do.
        """
        seed = self.random_state
        seed = seed if isinstance(seed, Integral) else check_random_state(seed).randint(2**31)
        cloud = validate_cloud(self, X, sample_weight, groups)
        named = {key: by_column_name(self, key, getattr(self, key)) for key in ("center", "starts")}
        settings = Settings(**self.get_params(deep=False) | named | {"random_state": int(seed)})
        self._star = star = find_spokes(cloud, settings)
        spokes, clutter, shape = star.spokes, star.clutter, (-1, len(star.center))
        self.center_, self.origin_ = star.center, star.origin
        self.center_kind_, self.median_ = star.center_kind, star.median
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
        self.n_searched_, self.searched_beyond_ = star.coverage[:2]
        self.detection_limit_, self.far_detection_limit_ = star.coverage[2:]
        self.warnings_ = star.warnings
        for message in star.warnings:
            warnings.warn(message, FitWarning, stacklevel=2)
        return self

    def predict(self, X: Any) -> Any:
        """Give each row's index in `directions_`, or -1; as a Dask array if `X` is chunked."""
        check_is_fitted(self)
        return map_points(self, X, self._star.classifier.label, allow_nan=True)

    def predict_proba(self, X: Any) -> Any:
        """Give (N, k + 1) probabilities: of a row's being in each spoke and, last, in none."""
        check_is_fitted(self)
        return map_points(self, X, self._star.classifier.probabilities, allow_nan=True)

    @available_if(lambda self: self.method == "auto")
    def score(self, X: Any, y: Any = None, sample_weight: Any = None) -> float:
        """Give the mean log density of the rows of `X`. Greater is better. `y` is ignored.

        The published methods have no density, and so no score.
        """
        check_is_fitted(self)
        cloud = validate_cloud(self, X, sample_weight, reset=False)
        total, weight = cloud.reduce(partial(_sum_log_density, self._star.classifier), add)
        if not weight:
            raise DataError("No row has both a value and a weight; give at least one point.")
        return float(total / weight)

    def fit_predict(
        self, X: Any, y: Any = None, sample_weight: Any = None, groups: Any = None
    ) -> Any:
        """Fit, then give each row's spoke."""
        return self.fit(X, y, sample_weight, groups).predict(X)

    def transform(self, X: Any) -> Any:
        """Give the (N, k) signed distances from `origin_` along the spokes; NaN if empty."""
        check_is_fitted(self)
        along = partial(_along, self._star.classifier, self.origin_, self.directions_)
        return map_points(self, X, along, allow_nan=True)

    def median_radius(self, directions: Any) -> Floats:
        """Give the paper's median radius in one direction, or in each row of a table of them."""
        check_is_fitted(self)
        return self._star.median_radius(by_column_name(self, "directions", directions))

    def summary(self) -> Any:
        """Give a pandas DataFrame with a spoke a row: its direction by column, then its figures."""
        check_is_fitted(self)
        return spoke_frame(self._star, self._column_names())

    def plot(self, X: Any = None, ax: Any = None) -> Any:
        """Draw the spokes over some rows of `X`, or of the fitted points, in a Matplotlib figure.

        There is a panel for each plane that it takes to show every spoke, or with `ax` only one.
        """
        check_is_fitted(self)
        cloud = None if X is None else validate_cloud(self, X, reset=False)
        return draw_star(self._star, cloud, self._column_names(), ax)

    def _column_names(self) -> list[str]:
        numbered = [f"x{column}" for column in range(self.n_features_in_)]
        return list(getattr(self, "feature_names_in_", numbered))

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.input_tags.allow_nan = True
        return tags


def _along(classifier: Classifier, origin: Floats, directions: Floats, points: Floats) -> Floats:
    along = (classifier.complete(points) - origin) @ directions.T
    along[np.isnan(points).all(axis=1)] = np.nan
    return along


def _sum_log_density(classifier: Any, block: Block) -> Floats:
    """The weighted sum over the rows that have a value, and their weight."""
    refuse_infinity(block)
    points, _, weights, _ = without_weightless(block)
    logs = classifier.log_density(points) if len(points) else np.empty(0)
    weights, is_known = np.ones(len(logs)) if weights is None else weights, ~np.isnan(logs)
    return np.array([np.sum(weights * logs, where=is_known), weights.sum(where=is_known)])
