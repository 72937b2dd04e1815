"""Where one survey shows a street that the other clearly lacks, block by block.

Both surveys must have seen the place, and the ground itself must differ there. Then a street is
missing if a building stands on it, if the model no longer finds it, or if its tone has become that
of its flanks. The last matters because the model can bridge a stretch from its kerbs and houses.
"""

from collections.abc import Callable, Iterator
from typing import Literal

import numpy as np

from mcda.arrays import Floats, Mask
from pipeline.streets.changes.ground import SIGMAS, GroundPair, View
from pipeline.streets.changes.pieces import Piece
from pipeline.streets.grids import Raster, blur, dilate, erode
from pipeline.streets.model import MAP_CELL
from pipeline.streets.paths import smooth
from pipeline.streets.rasters import STOREY
from pipeline.streets.skeleton import ridge_lines
from pipeline.streets.street_map import BLOCK_SIZE, Square, StreetMap, Window

# Metres read beyond a block.
MARGIN = 40.0
# Evidence is averaged along a street with a Gaussian of this many metres.
_ALONG = 6.0
# The model believes in a street from this chance.
BELIEVED = 0.3
# The model has lost a street when this share of its chance is gone.
_DOUBTED = 0.6
# Shares of a street's surface: the least that must be in view, and the least that is built on.
_IN_VIEW, _BUILT_ON = 0.3, 0.4
# Scores are 1 where a test is just passed. A piece goes on while they are above this.
FOLLOWED = 0.75
_MOST_SCORE = 3.0
# A strip is tested over these distances along it, against its flanks at this distance, in metres.
_STRIP, _FLANK, _DIRECTIONS = np.arange(-12.0, 13.0, 3.0), 8.0, 16
# A gap in a strip is judged by twice as long a stretch.
_SPAN = np.arange(-22.5, 23.0, 3.0)


def compare_block(before: StreetMap, after: StreetMap, block: Square) -> list[Piece]:
    """The pieces of street in a block that have vanished, have appeared, or are newly hidden."""
    pair = GroundPair(View(before, block.box(MARGIN)), View(after, block.box(MARGIN)))
    lost, gained = _Contest(pair, 0), _Contest(pair, 1)
    return [
        *lost.pieces("vanished", *lost.missing(), block),
        *gained.pieces("appeared", *gained.missing(), block),
        *lost.pieces("hidden", lost.hidden(), lost.chance, block),
    ]


class _Contest:
    """The streets of one view, `holder`, against the other view."""

    def __init__(self, pair: GroundPair, holder: int) -> None:
        self.pair = pair
        self.holder, self.other = pair.views[holder], pair.views[1 - holder]
        self.tone, self.other_tone = pair.tones[holder], pair.tones[1 - holder]
        self.chance = self.holder.street.values * pair.surveyed
        self.weights = self.chance**2
        # A centre line may move by a cell and be the same.
        self.held = self._along(dilate(self.chance, 1))
        kept = self._along(dilate(self.other.street.values, 1))
        self.doubt = (1 - kept / np.maximum(self.held, BELIEVED)).clip(0, 1)
        self.is_street = (self.chance > BELIEVED / 2) & (self.held > BELIEVED)
        rise = self.other.elevation - self.holder.elevation
        # Two surveys may have different datums.
        self.rise = rise - (np.median(rise[pair.surveyed]) if pair.surveyed.any() else 0)
        # A bridge or a shed may be taken for the ground in one survey and for a roof in the other.
        self.is_built = self.other.roofed & (self.rise > STOREY / 2) & pair.surveyed

    def missing(self) -> tuple[Raster, Raster]:
        """Each cell's score for a street that the other view lacks, and a ridge along its line."""
        if self.pair.cell != MAP_CELL:
            # The map of wings and walls is drawn from the chosen points, with no model between.
            scores = self.is_street * (self.doubt / 0.8) ** 2 * np.minimum(2 * self.held, 1.5)
            stands = np.minimum(self.holder.raised, self.other.raised) > STOREY
            return scores * (self._along(stands.astype(np.float32)) < 0.5), self.chance
        shift, contrast, other_contrast = self._tones()
        fading = contrast - other_contrast
        in_view = self._along(self.pair.shared)
        # Under trees fewer cells count, and their mean is noisier.
        clear = np.maximum(
            self.pair.clear_shift, SIGMAS * self.pair.noise / np.sqrt(in_view + 1e-3)
        )

        altered = np.maximum(abs(shift), abs(fading) / np.sqrt(2)) / clear
        altered = np.maximum(altered, abs(self._along(self.rise)) / STOREY)
        unfound = np.minimum(altered, (self.doubt / _DOUBTED) ** 2)
        # A street that was resurfaced has changed its tone too, but stands out as it did.
        has_faded = (other_contrast < np.maximum(contrast, 0) / 2) & self.holder.toned
        faded = has_faded * np.minimum(shift, fading) / clear

        scores = np.maximum((in_view > _IN_VIEW) * np.maximum(unfound, faded), self._built())
        scores *= self.is_street
        strips = self._strips() * ((self.other.street.values < BELIEVED) | has_faded)
        # Level along a strip, or its weaker stretches would be valleys that cut its line.
        ridge = np.where(scores > FOLLOWED, self.chance, 0) + np.minimum(strips, 1) / _MOST_SCORE
        return np.maximum(scores, strips), ridge.astype(np.float32)

    def hidden(self) -> Raster:
        """Each cell's score for a street that leaves or water now hide."""
        if self.pair.cell != MAP_CELL:
            return np.zeros_like(self.chance)
        is_lost = (self.other.bare == 0) & (dilate(self.other.roofed.astype(np.float32), 2) == 0)
        return self.is_street * self._along(self.holder.bare * is_lost) / (1 - _IN_VIEW)

    def pieces(
        self,
        kind: Literal["appeared", "vanished", "hidden"],
        scores: Raster,
        ridge: Raster,
        block: Square,
    ) -> Iterator[Piece]:
        if scores.max() <= FOLLOWED:
            return
        street = self.holder.street
        ridge = blur(np.where(scores > FOLLOWED, 0.5 + ridge / 2, 0), 0.8)
        layers = dilate(scores, 1).clip(0, _MOST_SCORE), self.doubt, dilate(self.chance, 7)
        for cells in ridge_lines(ridge, 0.25):
            path = smooth(np.array([street.west, street.south]) + (cells + 0.5) * street.cell, 3)
            is_own = ((path[1:] + path[:-1]) / 2 // BLOCK_SIZE == (block.column, block.row)).all(1)
            for start, stop in runs_of(is_own):
                score, doubt, near = (v[tuple(cells[start : stop + 1].T[::-1])] for v in layers)
                yield Piece(
                    kind=kind,
                    path=path[start : stop + 1],
                    score=float(score.mean()),
                    doubt=float(doubt.mean()),
                    is_joined=bool(near.max() > BELIEVED),
                )

    def _tones(self) -> tuple[Raster, Raster, Raster]:
        """How far the street's tone exceeds the other view's, and each view's contrast."""
        pair = self.pair
        core = self.weights * pair.shared
        flanks = pair.shared * (np.maximum(self.chance, self.other.street.values) < BELIEVED / 3)
        tone, other = (pair.mean(t, core, _ALONG) for t in (self.tone, self.other_tone))
        beside, other_beside = (pair.mean(t, flanks, _ALONG) for t in (self.tone, self.other_tone))
        return tone - other, tone - beside, other - other_beside

    def _built(self) -> Raster:
        # What is narrow is no part of the elevation.
        floor = erode(np.where(self.pair.surveyed, self.other.elevation, np.inf), 6)
        is_narrow = self.other.roofed & (self.other.elevation - floor < STOREY)
        return self._along((self.is_built | is_narrow) * self.holder.bare) / _BUILT_ON

    def _strips(self) -> Raster:
        """Scores for straight strips that alone took the tone of streets, found by model or not."""
        pair = self.pair
        # Where a building was pulled down, the ground was no street.
        cleared = self.holder.bare * erode(self.is_built.astype(np.float32), 1)
        weights = np.maximum(pair.shared, cleared)
        was = np.where(cleared > pair.shared, -0.5, self.other_tone)
        shift, tone = (pair.mean(t, weights, pair.cell) for t in (self.tone - was, self.tone))
        # In a wood, the few returns from the ground line up by chance.
        is_open = blur(weights, _ALONG / pair.cell) > _IN_VIEW
        shifts = self.holder.street._replace(values=(shift * is_open).astype(np.float32))
        may_be_paved = (tone > -0.25) & self.holder.toned & pair.surveyed
        clear = pair.clear_shift
        has_shifted = shifts.values > FOLLOWED * clear
        scores = _best_strips(shifts, clear, may_be_paved & has_shifted, _STRIP, _most)
        # A new street shows no change where it crosses a yard or passes under a tree.
        is_near = dilate(scores, round(_STRIP[-1] / pair.cell)) > 1
        spans = _best_strips(shifts, clear, may_be_paved & is_near, _SPAN, _both_ways)
        return np.maximum(scores, spans)

    def _along(self, values: Raster) -> Raster:
        return self.pair.mean(values, self.weights, _ALONG)


def _best_strips(
    shifts: Window, clear: Raster, where: Mask, steps: Floats, level: Callable[[Floats], Floats]
) -> Raster:
    """By how many `clear` shifts the `level` of each cell's best strip exceeds its flanks."""
    rows, columns = np.nonzero(where)
    places = (np.column_stack([columns, rows]) + 0.5) * shifts.cell + (shifts.west, shifts.south)
    best = np.zeros(len(places))
    for angle in np.arange(_DIRECTIONS) * np.pi / _DIRECTIONS if len(places) else ():
        ahead, aside = _axes(angle)
        line = places[:, None] + steps[:, None] * ahead
        left, middle, right = (
            shifts.at(line + k * _FLANK * aside) / clear[where, None] for k in (-1, 0, 1)
        )
        flank = np.maximum(left.mean(axis=1), right.mean(axis=1)).clip(0)
        best = np.maximum(best, level(middle) - flank)
    scores = np.zeros(where.shape, np.float32)
    scores[where] = np.minimum(best, _MOST_SCORE)
    return scores


def _most(scores: Floats) -> Floats:
    """The median, so that a patch as short as a car or a drive is no strip."""
    return np.median(scores, axis=1)


def _both_ways(scores: Floats) -> Floats:
    """The mean of the weaker half, so that a gap is bridged but an end is not drawn out."""
    halves = np.minimum(scores, _MOST_SCORE).reshape(len(scores), 2, -1)
    return halves.mean(axis=2).min(axis=1)


def runs_of(flags: Mask) -> list[list[int]]:
    """The start and stop of each run of true values."""
    return np.flatnonzero(np.diff(flags, prepend=False, append=False)).reshape(-1, 2).tolist()


def _axes(angle: float) -> Floats:
    return np.array([[np.cos(angle), np.sin(angle)], [-np.sin(angle), np.cos(angle)]])
