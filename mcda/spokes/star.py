"""What a search finds: a centre, its spokes, and the clutter around them."""

from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np

from mcda.arrays import Floats, Indices
from mcda.spokes.classify import Classifier
from mcda.spokes.detect.clutter import ClutterGroup
from mcda.spokes.published.paper import PaperSettings, radius_in_directions
from mcda.views import thin

KEPT_VALUES, FEWEST_KEPT, MOST_KEPT = 1 << 22, 16, 1 << 15


class Spoke(NamedTuple):
    """One direction in which a cloud reaches out. Angles are radians; NaN is for what is unknown.

    `radius` is the median over the tenth of its points nearest in angle, and `width` the median
    angle of them all. `standard_error` is the root mean square angle by which `direction` errs,
    and the truth is within `confidence_angle` 95% of the time.
    """

    direction: Floats
    radius: float
    n_points: int
    elliptical_radius: float = np.nan
    width: float = np.nan
    standard_error: float = np.nan
    confidence_angle: float = np.nan
    p_value: float = np.nan


class Coverage(NamedTuple):
    """How much of a cloud was searched, and so what could have been missed.

    Every point farther from the centre than `searched_beyond` was searched. A narrow spoke needs
    at least `detection_limit` points to be found, or `far_detection_limit` that far out.
    """

    n_searched: int
    searched_beyond: float = np.nan
    detection_limit: float = np.nan
    far_detection_limit: float = np.nan


NO_COVERAGE = Coverage(0)


@dataclass(frozen=True, eq=False)
class FittedStar:
    """A cloud's spokes, longest first.

    Attributes
    ----------
    origin : (n,) array
        Where the spokes start: `center`, but in very many dimensions their vertex.
    n_incomplete, n_empty : int
        The rows with some, and with all, of their values missing.
    n_sampled : int
        The rows in the uniform sample.
    sample : (m, n) array
        A bounded number of those rows, completed where values were missing.
    median : (n,) array
        The geometric median, wherever the spokes start.
    center_kind : "geometric", "vertex", "coordinate" or "given"
    warnings : tuple of str
        Why the spokes describe the cloud badly, if they do.
    rare_points : (r, n) array, optional
        Some points of the spokes that are too rare to show in `sample`.
    """

    center: Floats
    origin: Floats
    spokes: list[Spoke]
    clutter: list[ClutterGroup]
    n_incomplete: int
    n_empty: int
    n_sampled: int
    sample: Floats
    classifier: Classifier
    steps: PaperSettings
    median: Floats
    center_kind: str
    warnings: tuple[str, ...] = ()
    coverage: Coverage = NO_COVERAGE
    rare_points: Floats | None = None

    def label(self, points: Floats) -> Indices:
        """Give each point's index in `spokes`, or -1 for background and clutter."""
        return self.classifier.label(points)

    def points_to_draw(self, most: int, sample: Floats | None = None) -> Floats:
        """Rows of the kept sample or another, and a few of each spoke that it is too small for."""
        sample = self.sample if sample is None else sample
        rare = sample[:0] if self.rare_points is None else thin(self.rare_points, most // 8)
        return np.concatenate([thin(sample, most - len(rare)), rare])

    def median_radius(self, directions: Any) -> Floats:
        """The paper's median radius in each direction, over the sample less its clutter."""
        points = self.sample[~self.classifier.is_clutter(self.sample)]
        return radius_in_directions(points - self.origin, directions, self.steps)


def kept_rows(n_features: int) -> int:
    """How many rows a `FittedStar` keeps as its sample."""
    return min(max(KEPT_VALUES // n_features, FEWEST_KEPT), MOST_KEPT)
