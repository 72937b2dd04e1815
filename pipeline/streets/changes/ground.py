"""How the ground itself differs between two surveys: its tone, and what stands on it.

The street model's doubts differ from flight to flight even where nothing has happened, so its word
alone makes no change. These measures owe nothing to the model.
"""

from functools import cached_property

import numpy as np

from mcda.arrays import Mask
from pipeline.inputs.boxes import Box
from pipeline.streets.grids import Raster, blur, coarsen, dilate, erode
from pipeline.streets.rasters import STOREY
from pipeline.streets.street_map import BLOCK_SIZE, BUILDING, SHADES, UNSURVEYED, StreetMap

# Metres: the Gaussian over which tone is averaged to find its noise, which holds as much ground as
# 20 m of street, and the one over which a difference is the survey's and not the ground's.
_PATCH, _DRIFT = 3.2, 24.0
# The standard deviation of a normal variable, in mean absolute deviations.
_DEVIATIONS = np.float32(np.sqrt(np.pi / 2))
# Tone has changed if it differs by this many standard deviations of its noise, and a twentieth of
# its range more.
SIGMAS, _LEAST_SHIFT = 2.5, 0.1
# Two tones are opposite if the mean of their product is below minus this.
_UNRELATED = 0.03
# The noise between two halves of the sparsest survey. Ground that differs more was all remade.
_MOST_NOISE = 0.15
# Streets are taken to be dark until so many square metres of them, times their tone, are pale.
_LEAST_STREET = 40.0
# A roof's height bends by less than this many metres from cell to cell, and a tree's by more.
_SMOOTH = 0.35


class View:
    """One survey's evidence over a box, in the street map's cells."""

    def __init__(self, street_map: StreetMap, box: Box) -> None:
        self._map, self._box = street_map, box
        self.street = street_map.window("street", box)
        self.cell = street_map.cell

    @cached_property
    def surveyed(self) -> Mask:
        return self._map.window("seen", self._box).values != UNSURVEYED

    @cached_property
    def toned(self) -> Mask:
        return self._map.window("toned", self._box).values > 0

    @cached_property
    def raised(self) -> Raster:
        return self._map.window("raised", self._box).values

    @cached_property
    def elevation(self) -> Raster:
        return self._map.window("elevation", self._box).values

    @cached_property
    def bare(self) -> Raster:
        """The share of each cell in which the ground is in view."""
        return self._mean(self._picture >= SHADES) * self.surveyed

    @cached_property
    def tone(self) -> Raster:
        """From -1 to 1, the rank of the bare ground's brightness."""
        shades = (self._picture - SHADES) / np.float32((248 - SHADES) / 2) - 1
        return np.divide(self._mean(shades * (self._picture >= SHADES)), np.maximum(self.bare, 0.1))

    @cached_property
    def roofed(self) -> Mask:
        """Where a building stands, by its class or by its even height."""
        height = self.raised
        bends = [abs(np.roll(height, 1, k) + np.roll(height, -1, k) - 2 * height) for k in (0, 1)]
        is_even = blur((np.minimum(*bends) < _SMOOTH).astype(np.float32), 1.5) > 0.6
        is_classed = self._mean(self._picture == BUILDING) > 0.5
        return (height > STOREY) & (self.bare < 0.5) & (is_even | is_classed)

    @cached_property
    def _picture(self) -> Raster:
        rows, columns = np.multiply(self.street.values.shape, self.cell)
        west, south = self.street.west, self.street.south
        return self._map.window("picture", (west, south, west + columns, south + rows)).values

    def _mean(self, values: Mask | Raster) -> Raster:
        return coarsen(values.astype(np.float32), round(self.cell), np.add) / self.cell**2


class GroundPair:
    """Two views of one box.

    `shared` weighs the cells whose tone can be compared. `tones` are the two tones on one scale,
    on which streets are high. `noise` is how far their means over a patch differ there by chance.
    """

    def __init__(self, first: View, second: View) -> None:
        self.views, self.cell = (first, second), first.cell
        # Near its edge a survey's ground and tone are guesses.
        self.surveyed = erode((first.surveyed & second.surveyed).astype(np.float32), 2) > 0
        unlike = dilate((first.toned != second.toned).astype(np.float32), 2) > 0
        self.shared = np.minimum(first.bare, second.bare) * (self.surveyed & ~unlike)
        # Some suppliers count brightness downwards, and some streets are paler than their verges.
        other = second.tone * self._signs((first.tone * second.tone + _UNRELATED) * self.shared)
        streets = self.shared * np.minimum(first.street.values, second.street.values) ** 2
        dark = self._signs(-(first.tone + other) * streets, _LEAST_STREET / self.cell**2)
        tone, other = -dark * first.tone, -dark * other
        other = other - self.mean(other - tone, self.shared, _DRIFT)
        self.tones = tone, other
        # Gardens are noisier than fields, and a tile that was not flown again has no noise at all.
        gaps = abs(self.mean(other - tone, self.shared, _PATCH))
        rough = _DEVIATIONS * self.mean(gaps, self.shared, _DRIFT)
        # Measured again without what stands out, or a change would raise its own threshold.
        is_usual = erode((gaps <= 3 * rough).astype(np.float32), 2)
        noise = _DEVIATIONS * dilate(self.mean(gaps, self.shared * is_usual, _DRIFT), 4)
        self.noise = np.minimum(noise, np.float32(_MOST_NOISE))

    @cached_property
    def clear_shift(self) -> Raster:
        """The least change of tone that counts."""
        return SIGMAS * self.noise + np.float32(_LEAST_SHIFT)

    def mean(self, values: Raster, weights: Raster, sigma: float) -> Raster:
        """The weighted mean within a Gaussian of `sigma` metres; 0 where nothing has weight."""
        cells = sigma / self.cell
        return blur(values * weights, cells) / (blur(weights, cells) + np.float32(1e-3))

    def _signs(self, votes: Raster, lead: float = 0.0) -> Raster:
        """1 or -1 for each block, which ranks its tones by itself. 1 starts with a `lead`."""
        street = self.views[0].street
        rows, columns = (
            np.unique(
                (start + (np.arange(n) + 0.5) * self.cell) // BLOCK_SIZE, return_inverse=True
            )[1]
            for start, n in zip((street.south, street.west), votes.shape, strict=True)
        )
        blocks = rows[:, None] * (columns[-1] + 1) + columns
        sums = np.bincount(blocks.ravel(), votes.ravel())
        return np.where(sums + lead < 0, np.float32(-1), np.float32(1))[blocks]
