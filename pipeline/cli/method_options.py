"""The parameters of `mcda.MCDA` as options. One that is left out keeps the method's default."""

import math
import pkgutil
import re
from collections.abc import Callable
from functools import wraps
from typing import Any

import click

from mcda.errors import ParameterError
from pipeline.cli.options import Command, gathered
from pipeline.errors import UsageError
lazy from mcda.spokes.settings import Settings

_PARAMETERS = (
    "center method search symmetric significance shard_size n_neighbors neighbor_angle neighbors "
    "levels starts n_starts center_norm center_power radius_norm angle_norm random_state"
)


class _Parsed(click.ParamType):
    """One of `words`, or whatever `parse` makes of the text."""

    def __init__(self, parse: Callable[[str], Any], expected: str, *words: str) -> None:
        self.name, self._parse, self._words = expected, parse, words

    def convert(self, value: Any, param: click.Parameter | None, ctx: click.Context | None) -> Any:
        if (word := value.strip().lower()) in self._words:
            return word
        try:
            return self._parse(value.strip().replace("−", "-"))
        except ValueError:
            self.fail(f"{value[:60]!r} is not {', '.join((*self._words, ''))}{self.name}.")


def _point(text: str) -> tuple[float, ...]:
    point = tuple(map(float, re.split(r"\s*,\s*|\s+", text.strip("()[] "))))
    if not all(map(math.isfinite, point)):
        raise ValueError(text)
    return point


def _directions(text: str) -> list[tuple[float, ...]]:
    directions = [_point(part) for part in text.strip(";").split(";")]
    if len(set(map(len, directions))) > 1:
        raise ValueError(text)
    return directions


def _count_or_fraction(text: str) -> float:
    if text.endswith("%"):
        return float(text[:-1]) / 100
    return int(text) if text.isdecimal() else float(text)


def _norm(text: str) -> Any:
    if ":" not in text:
        return float(text.lower().removeprefix("l"))
    try:
        return pkgutil.resolve_name(text)
    except (ImportError, AttributeError) as error:
        raise click.BadParameter(f"{error}; is its folder on PYTHONPATH?") from None


def _settings(**values: Any) -> Any:
    return Settings(**{name: value for name, value in values.items() if value is not None})


DIRECTION = _Parsed(_point, "a direction such as 1,0,0")
_NORM = _Parsed(_norm, "a number p, inf or MODULE:FUNCTION")

_gather_settings = gathered(
    "settings",
    _settings,
    click.option(
        "--center",
        metavar="CENTER",
        type=_Parsed(
            _point, "or a point such as 0,0,0", "auto", "geometric", "coordinate", "vertex"
        ),
        help="Where the spokes start: geometric, coordinate, vertex, X,Y,Z, or auto for their "
        "vertex if they have one and otherwise the geometric median.  [default: auto]",
    ),
    click.option(
        "--method",
        type=click.Choice(["auto", "paper", "quadratic"], case_sensitive=False),
        help="Tested spokes, the steps as published, or the 2-D fits.  [default: auto]",
    ),
    click.option(
        "--search",
        type=click.Choice(["auto", "all"], case_sensitive=False),
        help="Search a sample and all the farthest points, or every point.  [default: auto]",
    ),
    click.option(
        "--symmetric",
        is_flag=True,
        default=None,
        help="A point and its mirror image mean the same, so spokes come in pairs.",
    ),
    click.option(
        "--significance",
        type=float,
        metavar="P",
        help="The chance allowed of a spoke in a cloud that has none.  [default: 0.01]",
    ),
    click.option(
        "--shard-size",
        type=int,
        metavar="N",
        help="Points searched together.  [default: by the cloud's size]",
    ),
    click.option(
        "--n-neighbors",
        metavar="I",
        type=_Parsed(_count_or_fraction, "a count, or a fraction such as 0.02", "auto"),
        help="Neighbours of each direction, as a count or a fraction.  [default: auto]",
    ),
    click.option(
        "--neighbor-angle",
        type=float,
        metavar="RADIANS",
        help="For the published methods: all neighbours within this angle instead.",
    ),
    click.option(
        "--neighbors",
        type=click.Choice(["auto", "exact", "pynndescent"], case_sensitive=False),
        help="How neighbours are searched for.  [default: auto]",
    ),
    click.option("--levels", type=int, metavar="N", help="Levels of median.  [default: 2]"),
    click.option(
        "--starts",
        metavar="STARTS",
        type=_Parsed(_directions, "or directions such as 1,0;0,1", "all", "random", "orthogonal"),
        help="For the published methods: all, random, orthogonal, or directions as in '1,0;0,1'.",
    ),
    click.option("--n-starts", type=int, metavar="N", help="How many random or orthogonal starts."),
    click.option(
        "--center-norm",
        type=_NORM,
        metavar="NORM",
        help="The centre's norm: p, inf, or MODULE:FUNCTION.  [default: 2]",
    ),
    click.option(
        "--center-power",
        is_flag=True,
        default=None,
        help="Make the sum of that norm's p-th powers least.",
    ),
    click.option("--radius-norm", type=_NORM, metavar="NORM", help="The norm of the radii."),
    click.option("--angle-norm", type=_NORM, metavar="NORM", help="The norm between directions."),
    click.option(
        "--random-state",
        "--seed",
        type=int,
        metavar="N",
        help="Seed of the samples and starts.  [default: 0]",
    ),
    keys=_PARAMETERS,
)


def method(command: Command) -> Command:
    """Add the options to a command, which gets them as `settings`."""
    gathering = _gather_settings(command)

    @wraps(gathering)
    def run(**values: Any) -> None:
        try:
            gathering(**values)
        except ParameterError as error:
            # The method speaks of parameters, which are options here.
            named = rf"\b({'|'.join(_PARAMETERS.split())})="
            message = re.sub(named, lambda name: f"--{name[1].replace('_', '-')} ", str(error))
            raise UsageError(message) from error

    return run
