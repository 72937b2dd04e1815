"""Resolve the `center` parameter that the estimators share."""

from functools import partial
from typing import Any

import numpy as np
from numpy.typing import NDArray

from mcda.center.coordinate import coordinate_median
from mcda.center.entries import over_reals
from mcda.center.general import norm_center
from mcda.center.geometric import geometric_median
from mcda.clouds import Cloud
from mcda.errors import ParameterError
from mcda.norms import Norm, check_norm


def locate_center(cloud: Cloud, center: Any, norm: Norm = 2, powered: bool = False) -> NDArray[Any]:
    """Give the point that `center` names: "geometric", "coordinate", a point, or None for zero.

    "geometric" has the least sum of distances in `norm`, or of their p-th powers if `powered`.
    """
    if not isinstance(center, str):
        return _given_point(cloud, np.zeros(cloud.n_features) if center is None else center)
    if center == "geometric":
        return _least_distant(cloud, norm, powered)
    if center == "coordinate":
        return coordinate_median(cloud)
    raise ParameterError(
        f"center={center!r} is not known; give 'geometric', 'coordinate' or a point."
    )


def _least_distant(cloud: Cloud, norm: Norm, powered: bool) -> NDArray[Any]:
    check_norm(norm, "center_norm")
    if powered and (callable(norm) or norm == np.inf):
        raise ParameterError(f"center_norm={norm!r} has no p-th power; give a finite p.")
    if norm == 1:
        return coordinate_median(cloud)
    if norm == 2 and not powered:
        return geometric_median(cloud)
    return over_reals(partial(norm_center, norm=norm, powered=powered), cloud)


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
