"""The centre that the settings ask for: first on a sample, then on the whole cloud."""

from collections.abc import Callable
from functools import partial

import numpy as np

from mcda.arrays import Floats, Mask
from mcda.center import MedianSearch, locate_center, sample_median
from mcda.clouds import Block, Cloud, MappedCloud, MemoryCloud
from mcda.spokes.detect.clutter import Clump, clump_labels
from mcda.spokes.detect.vertex import find_vertex
from mcda.spokes.fit.precision import CenterDoubt
from mcda.spokes.fit.tally import Tally
from mcda.spokes.settings import Settings


class Centering:
    """`center` and `doubt` describe the latest centre found."""

    def __init__(self, settings: Settings) -> None:
        self._settings, self._kind = settings, settings.center_kind.replace("auto", "geometric")
        self.doubt = CenterDoubt(is_median=self._kind != "given")

    def of_sample(self, points: Floats) -> Floats:
        if self._kind == "geometric":
            self.center, self._scale = sample_median(points)
        elif self._kind == "vertex":
            self.center, covariance, is_fixed, _ = find_vertex(points, self._settings)
            self.doubt = CenterDoubt(covariance=covariance) if is_fixed else CenterDoubt(True)
        else:
            self.center = locate(MemoryCloud(points), self._settings)
        return self.center

    def of_cloud(
        self, cloud: Cloud, left_out: list[Clump], kernel: Callable[[Floats, Block], Tally]
    ) -> Tally:
        """Finish the centre, and reduce `kernel(center, block)` in the same passes if it can."""
        if self._kind == "geometric":
            keep = partial(_outside, left_out) if left_out else None
            search = MedianSearch(cloud, self.center, self._scale, keep)
            search.step()
            counted = search.step_with(partial(kernel, search.center), Tally.plus)
            self.center = search.finish()
            return counted
        if self._kind in ("coordinate", "norm"):
            blanked = MappedCloud(cloud, partial(_blank, left_out), cloud.n_features)
            self.center = locate(blanked if left_out else cloud, self._settings)
        return cloud.reduce(partial(kernel, self.center), Tally.plus)


def locate(cloud: Cloud, settings: Settings) -> Floats:
    """Any centre but the vertex, for which this gives the geometric median."""
    center = settings.center if settings.center_kind in ("given", "coordinate") else "geometric"
    return locate_center(cloud, center, settings.center_norm, settings.center_power)


def _outside(clumps: list[Clump], block: Block) -> Mask:
    return clump_labels(block.points, clumps) < 0


def _blank(clumps: list[Clump], block: Block) -> Floats:
    return np.where(_outside(clumps, block)[:, None], block.points, np.nan)
