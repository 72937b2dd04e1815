"""Resolve the `center` parameter that the estimators share."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

from mcda.center.coordinate import coordinate_median
from mcda.center.geometric import geometric_median
from mcda.clouds import Cloud
from mcda.errors import ParameterError


def locate_center(cloud: Cloud, center: Any) -> NDArray[Any]:
    """Give the point that `center` names: "geometric", "coordinate", a point, or None for zero."""
    if not isinstance(center, str):
        return _given_point(cloud, np.zeros(cloud.n_features) if center is None else center)
    if center == "geometric":
        return geometric_median(cloud)
    if center == "coordinate":
        return coordinate_median(cloud)
    raise ParameterError(
        f"center={center!r} is not known; give 'geometric', 'coordinate' or a point."
    )


def _given_point(cloud: Cloud, center: Any) -> NDArray[Any]:
    problem = f"center={center!r} is not a point; give {cloud.n_features} finite numbers."
    try:
        point = np.asarray(center).astype(
            np.complex128 if cloud.is_complex else np.float64, casting="same_kind"
        )
    except (TypeError, ValueError) as error:
        raise ParameterError(problem) from error
    if point.shape != (cloud.n_features,) or not np.isfinite(point).all():
        raise ParameterError(problem)
    return point
