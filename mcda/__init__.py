"""ℓ1 Major Component Detection and Analysis, and the L1-PCA family."""

from mcda.kernel_cache import ensure_kernel_cache

# numba and scikit-learn take a second to import, which `mcda --help` must not pay.
lazy import mcda.datasets as datasets
lazy from mcda.center import geometric_median
lazy from mcda.estimators.l1pca import L1PCA
lazy from mcda.estimators.l1pca_star import L1PCAStar
lazy from mcda.estimators.mcda import MCDA
lazy from mcda.estimators.projection_pursuit import ProjectionPursuitPCA

__version__ = "0.2.0"
__all__ = ["L1PCA", "MCDA", "L1PCAStar", "ProjectionPursuitPCA", "datasets", "geometric_median"]

ensure_kernel_cache()
