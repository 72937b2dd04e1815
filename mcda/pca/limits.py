"""What the solvers that need all the points at once will take on."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

from mcda.clouds import Cloud, draw_sample, is_chunked
from mcda.errors import ParameterError
from mcda.pca.spectrum import offsets_from

# On one core, as estimated from the size of the problem.
MAX_SECONDS = 1800.0


def require_memory(cloud: Cloud, method: str) -> None:
    """Refuse a chunked cloud, which is never loaded or sampled behind the user's back."""
    if is_chunked(cloud):
        raise ParameterError(
            f"{method} cannot run on a chunked array ({cloud.n_points:,} points), as it needs all "
            "the points in memory; load them yourself, or use L1PCA with solver='auto', "
            "'fixed_point' or 'greedy'."
        )


def require_time(seconds: float, job: str, remedy: str) -> None:
    """Refuse a job that is expected to take too long."""
    if seconds <= MAX_SECONDS:
        return
    if seconds == np.inf:
        cost = "more time or memory than a machine has"
    elif seconds > 3.2e7:
        cost = "years"
    else:
        cost = f"about {seconds / 3600:,.1f} hours"
    raise ParameterError(f"{job} would take {cost}; {remedy}.")


def load_offsets(cloud: Cloud, center: NDArray[Any]) -> NDArray[Any]:
    """Every point's offset from `center`, as one new array."""
    return offsets_from(draw_sample(cloud, cloud.n_points, 0), center)
