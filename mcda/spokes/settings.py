"""The choices behind a search for spokes."""

from dataclasses import dataclass
from numbers import Integral, Real
from typing import Any

from mcda.errors import ParameterError
from mcda.norms import Norm, check_norm
from mcda.spokes.published.paper import PaperSettings
from mcda.spokes.steps.neighbors import choose_search

METHODS = ("auto", "paper", "quadratic")
SEARCHES = ("auto", "all")
NAMED_CENTERS = ("auto", "geometric", "coordinate", "vertex")
LEAST_SHARD = 32


@dataclass(frozen=True, eq=False)
class Settings:
    """The parameters of `mcda.MCDA`, which describes them."""

    center: Any = "auto"
    method: str = "auto"
    n_neighbors: int | float | str = "auto"
    neighbors: str = "auto"
    random_state: int = 0
    significance: float = 0.01
    shard_size: int | None = None
    center_norm: Norm = 2
    center_power: bool = False
    radius_norm: Norm | None = None
    angle_norm: Norm | None = None
    neighbor_angle: float | None = None
    levels: int = 2
    starts: Any = "all"
    n_starts: int = 20
    search: str = "auto"
    symmetric: bool = False

    def __post_init__(self) -> None:
        _require(self.method in METHODS, "method", self.method, "'auto', 'paper' or 'quadratic'")
        known = not isinstance(self.center, str) or self.center in NAMED_CENTERS
        _require(
            known, "center", self.center, "'auto', 'geometric', 'coordinate', 'vertex' or a point"
        )
        _require(self.search in SEARCHES, "search", self.search, "'auto' or 'all'")
        _require(self.symmetric in (True, False), "symmetric", self.symmetric, "True or False")
        seed, level, size = self.random_state, self.significance, self.shard_size
        _require(
            isinstance(seed, Integral) and 0 <= seed < 2**64, "random_state", seed, "0 or more"
        )
        _require(
            isinstance(level, Real) and 0 < level < 1, "significance", level, "between 0 and 1"
        )
        usable = size is None or (isinstance(size, Integral) and size >= LEAST_SHARD)
        _require(usable, "shard_size", size, f"a whole number from {LEAST_SHARD}")
        check_norm(self.center_norm, "center_norm")
        choose_search(0, 0, 0, self.neighbors, self.paper.angle_norm or 2)
        starts_everywhere = isinstance(self.starts, str) and self.starts == "all"
        if self.method == "auto" and not (starts_everywhere and self.neighbor_angle is None):
            raise ParameterError(
                "starts and neighbor_angle belong to the published methods; leave them out, or"
                " set method='paper'."
            )
        if self.method != "auto" and self.search == "all":
            raise ParameterError(
                "search='all' belongs to the default method; leave it out, or set method='auto'."
            )

    @property
    def paper(self) -> PaperSettings:
        """The choices that the published steps read."""
        return PaperSettings(
            n_neighbors=self.n_neighbors,
            neighbor_angle=self.neighbor_angle,
            levels=self.levels,
            starts=self.starts,
            n_starts=self.n_starts,
            radius_norm=self.radius_norm,
            angle_norm=self.angle_norm,
            neighbors=self.neighbors,
            seed=self.random_state,
        )

    @property
    def center_kind(self) -> str:
        """One of the named centres, "given", or "norm" for the least sum of other distances."""
        if not isinstance(self.center, str):
            return "given"
        is_euclidean = self.center_norm == 2 and not self.center_power
        if self.center in ("auto", "geometric") and not is_euclidean:
            return "norm"
        # The published methods look from the median.
        return "geometric" if self.center == "auto" and self.method != "auto" else self.center


def _require(holds: bool, name: str, value: Any, remedy: str) -> None:
    if not holds:
        raise ParameterError(f"{name}={value!r} is invalid; give {remedy}.")
