"""What sets the search for streets apart from the search for wings, walls and fences."""

from typing import NamedTuple


class Quarry(NamedTuple):
    """The scale of what is sought. Lengths are in metres.

    Evidence is averaged over `stretch`. More contrast than `flawless` is no better, or a short
    black driveway would beat a long grey street. An arm runs dead straight for `straight`, and
    what lies further out counts half as much with every `half_life`. A site needs `fewest_arms`,
    and is measured out to `radius`.
    """

    stretch: float
    flawless: float
    straight: float
    half_life: float
    fewest_arms: int
    radius: float


# An arm must hold about half of the weight, so even a flawless one must run for a half-life. That
# is more than the depth of a plot, and so more than a driveway.
STREETS = Quarry(
    stretch=16.0, flawless=0.15, straight=15.0, half_life=45.0, fewest_arms=3, radius=20.0
)
# A structure is in a cell or it is not, so its contrast is high. A wing is short, and the corner
# of an L or of an enclosure is a site too.
STRUCTURES = Quarry(
    stretch=9.0, flawless=0.35, straight=15.0, half_life=11.0, fewest_arms=2, radius=25.0
)
