"""Robust principal components by projection pursuit."""

from typing import Any, Self

from mcda.center import locate_center
from mcda.estimators.subspace import SubspaceEstimator, require_choice
from mcda.estimators.validation import by_column_name
from mcda.pca.basis import orient
from mcda.pca.limits import load_offsets, require_memory, require_time
from mcda.pca.projection_pursuit import pursue, pursuit_seconds
from mcda.pca.scales import SCALES
from mcda.threads import serial_blas


class ProjectionPursuitPCA(SubspaceEstimator):
    """Croux and Ruiz-Gazen's method: the directions along which a robust scale is largest.

    The points must be in memory. With a robust scale, time grows as the square of their number.

    Parameters
    ----------
    n_components : int
    scale : "mad", "qn" or "sd"
        The median absolute deviation, Rousseeuw and Croux's Qn, or the standard deviation.
    update : bool
        Whether to improve the best of the points' own directions by a few steps, as pcaPP does.
    center : "geometric", "coordinate", None or array of shape (n_features,)
        The median to subtract, none, or a point.

    Attributes
    ----------
    components_ : array of shape (n_components, n_features)
    scales_ : array of shape (n_components,)
        The scale along each component, largest first, in the units of a Gaussian's σ.
    center_ : array of shape (n_features,)
    """

    def __init__(
        self,
        n_components: int = 2,
        scale: str = "mad",
        update: bool = True,
        center: Any = "geometric",
    ) -> None:
        self.n_components = n_components
        self.scale = scale
        self.update = update
        self.center = center

    def fit(self, X: Any, y: None = None) -> Self:
        """Fit a NumPy array or a DataFrame, with one point a row."""
        require_choice("scale", self.scale, SCALES)
        require_choice("update", self.update, (True, False))
        cloud, scale = self._validate_cloud(X), SCALES[self.scale]
        require_memory(cloud, "ProjectionPursuitPCA")
        require_time(
            pursuit_seconds(cloud.n_points, cloud.n_features, self.n_components, scale),
            f"ProjectionPursuitPCA on {cloud.n_points:,} points",
            "fit a sample of them, or use L1PCA",
        )
        center = locate_center(cloud, by_column_name(self, "center", self.center))
        offsets = load_offsets(cloud, center)
        with serial_blas():
            components, self.scales_ = pursue(offsets, self.n_components, scale, self.update)
        self.center_, self.components_ = center, orient(components)
        return self
