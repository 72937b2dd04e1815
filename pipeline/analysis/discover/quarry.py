"""What sets the search for streets apart from the search for wings, walls and fences."""

from typing import NamedTuple


class Quarry(NamedTuple):
    """The scale of what is sought. Lengths are in metres.

    Evidence is averaged over `stretch`, and more contrast than `flawless` is no better, or a short
    black driveway would beat a long gray street. An arm runs dead straight for `straight`, and what lies
    further out counts half as much with every `half_life`. A site needs `fewest_arms`, and is
    measured out to `radius`.
    """

    stretch: float
    flawless: float
    straight: float
    half_life: float
    fewest_arms: int
    radius: float


# An arm must hold half of the weight, so a flawless one must outrun the half-life. That is more
# than the depth of a plot, and so more than a driveway.
STREETS = Quarry(
    stretch=16.0, flawless=0.15, straight=15.0, half_life=37.0, fewest_arms=3, radius=20.0
)
# A wing is about one room long at least, and the corner of an L or of an enclosure is a site.
STRUCTURES = Quarry(
    stretch=9.0, flawless=0.35, straight=15.0, half_life=11.0, fewest_arms=2, radius=25.0
)
