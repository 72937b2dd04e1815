"""ℓ1 Major Component Detection and Analysis, and the L1-PCA family."""

from importlib import import_module
from typing import TYPE_CHECKING, Any

from mcda.kernel_cache import ensure_kernel_cache

if TYPE_CHECKING:
    from mcda import datasets
    from mcda.center import geometric_median
    from mcda.estimators.l1pca import L1PCA
    from mcda.estimators.l1pca_star import L1PCAStar
    from mcda.estimators.mcda import MCDA
    from mcda.estimators.projection_pursuit import ProjectionPursuitPCA

__version__ = "0.2.0"
__all__ = ["L1PCA", "MCDA", "L1PCAStar", "ProjectionPursuitPCA", "datasets", "geometric_median"]

ensure_kernel_cache()

# Imported on first use: numba and scikit-learn take a second, which `mcda --help` must not pay.
_HOMES = {
    "geometric_median": "mcda.center",
    "L1PCA": "mcda.estimators.l1pca",
    "L1PCAStar": "mcda.estimators.l1pca_star",
    "MCDA": "mcda.estimators.mcda",
    "ProjectionPursuitPCA": "mcda.estimators.projection_pursuit",
}


def __getattr__(name: str) -> Any:
    if name == "datasets":
        return import_module("mcda.datasets")
    if name in _HOMES:
        return getattr(import_module(_HOMES[name]), name)
    raise AttributeError(f"module 'mcda' has no attribute {name!r}")


def __dir__() -> list[str]:
    return [*__all__, "__version__"]
