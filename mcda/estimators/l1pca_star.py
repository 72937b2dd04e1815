"""Principal components from hyperplanes of least ℓ1 distance."""

from typing import Any, Self

from mcda.arrays import Floats
from mcda.center import coordinate_median
from mcda.estimators.subspace import SubspaceEstimator
from mcda.pca.basis import orient
from mcda.pca.hyperplane import descend, descent_seconds
from mcda.pca.limits import load_offsets, require_memory, require_time


class L1PCAStar(SubspaceEstimator):
    """Brooks, Dulá and Boone's L1-PCA*, about the column medians. The points must be in memory.

    Each round moves the points along one axis onto the hyperplane nearest to them in ℓ1.
    `transform` repeats those moves, so it is not an orthogonal projection.

    Parameters
    ----------
    n_components : int
        The dimension to project to. It changes neither the components nor the time taken.

    Attributes
    ----------
    components_ : array of shape (n_components, n_features)
        Orthonormal, the most important first.
    center_ : array of shape (n_features,)
    projection_ : array of shape (n_features, n_components)
        The scores along the components are `(X - center_) @ projection_`.
    """

    def __init__(self, n_components: int = 1) -> None:
        self.n_components = n_components

    def fit(self, X: Any, y: None = None) -> Self:
        """Fit a NumPy array or a DataFrame, with one point a row."""
        cloud = self._validate_cloud(X)
        require_memory(cloud, "L1PCAStar")
        require_time(
            descent_seconds(cloud.n_points, cloud.n_features),
            f"L1PCAStar on {cloud.n_points:,} points in {cloud.n_features} dimensions",
            "fit fewer points or dimensions, or use L1PCA",
        )
        center = coordinate_median(cloud)
        descent = descend(load_offsets(cloud, center), self.n_components)
        self.center_, self.components_ = center, orient(descent.components[: self.n_components])
        self.projection_ = descent.projection @ self.components_.T
        return self

    def _score_weights(self) -> Floats:
        return self.projection_
