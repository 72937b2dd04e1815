"""What is in a sample: where its spokes start, their peaks, and the clutter around them."""

from functools import partial
from typing import NamedTuple

from mcda.arrays import Floats
from mcda.center import locate_center, sample_median
from mcda.clouds import Block, Cloud, MemoryCloud
from mcda.spokes.detect.clutter import Clump, without
from mcda.spokes.detect.evidence import gather_evidence
from mcda.spokes.detect.explore import Scope, explore
from mcda.spokes.detect.shape import spread_dimension
from mcda.spokes.detect.shards import largest_shard
from mcda.spokes.detect.verdict import Peak
from mcda.spokes.detect.vertex import find_vertex, imbalance
from mcda.spokes.settings import Settings


class Detection(NamedTuple):
    """The verified peaks about `center`, which was found without the clumps `left_out`.

    Attributes
    ----------
    center_kind : str
        As in `Settings`, with "auto" decided. A cloud with no vertex gets "geometric".
    covariance : (n, n) array or None
        That of a vertex.
    median : (n,) array
        The geometric median of the whole sample, and `scale` the usual distance from it.
    dimension : int
        One more than the number of directions in which the spokes spread.
    sample : Block
        Less its clutter, and spread within the cells of its grid if it `is_rounded`.
    copies : float
        How many of its rows there are for each distinct one.
    imbalance : float
        How lopsided it is about a geometric median, from 0 to 1.
    """

    center: Floats
    center_kind: str
    covariance: Floats | None
    median: Floats
    scale: float
    peaks: list[Peak]
    dimension: int
    clumps: list[Clump]
    left_out: list[Clump]
    sample: Block
    is_rounded: bool
    copies: float
    imbalance: float


def detect(sample: Block, cloud: Cloud, settings: Settings, unseen: float = 0.0) -> Detection:
    """Search a uniform sample of `cloud`, whose workers climb the shards. Weights are positive.

    If the cloud is a projection, `unseen` is the usual length of what that took from a point.
    """
    median, scale = sample_median(sample.points, weights=sample.weights)
    evidence = gather_evidence(sample, median, settings.random_state)
    scope = Scope(settings, settings.shard_size or largest_shard(cloud.n_points), cloud.map, unseen)
    kind, covariance = settings.center_kind, None
    seen = explore(evidence, partial(_locate, sample, median, settings), scope)
    drag = imbalance(seen.ranked) if kind in ("auto", "geometric") else 0.0
    if kind in ("auto", "vertex"):
        vertex = None
        # Mirrored points always balance.
        if kind == "vertex" or settings.symmetric or drag:
            points = without(evidence.independent, evidence.placeholders)
            vertex = find_vertex(points, seen.center, settings)
        kind = "geometric"
        if vertex and (there := explore(evidence, lambda _: vertex.point, scope)).peaks:
            seen, kind, covariance = there._replace(left_out=[]), "vertex", vertex.covariance
    return Detection(
        seen.center,
        kind,
        covariance,
        median,
        scale,
        seen.peaks,
        spread_dimension(seen.ranked, seen.peaks),
        seen.clumps,
        seen.left_out,
        without(evidence.sample, seen.clumps),
        evidence.is_rounded,
        evidence.copies,
        drag * (kind == "geometric"),
    )


def locate(cloud: Cloud, settings: Settings) -> Floats:
    """The centre that the settings name, with the geometric median for any vertex."""
    center = settings.center if settings.center_kind in ("given", "coordinate") else "geometric"
    return locate_center(cloud, center, settings.center_norm, settings.center_power)


def _locate(sample: Block, median: Floats, settings: Settings, clumps: list[Clump]) -> Floats:
    rest = without(sample, clumps)
    if settings.center_kind in ("auto", "vertex", "geometric"):
        return sample_median(rest.points, weights=rest.weights)[0] if clumps else median
    return locate(MemoryCloud(*rest), settings)
