"""An INPUT such as `paper:axes=4,tails=student`: one of the paper's clouds, drawn as it is read."""

from functools import partial
from typing import Annotated, Literal

import msgspec
from msgspec import Meta

from mcda.arrays import Floats
from mcda.clouds import Cloud, MemoryCloud
from mcda.clouds.chunked import READ_VALUES, ChunkedCloud
from mcda.datasets import PaperDistribution
from pipeline.analysis.cloud import OpenedCloud
from pipeline.errors import UsageError

_POINTS_AN_AXIS = 8000


class _Recipe(msgspec.Struct, forbid_unknown_fields=True):
    # The clutter's simplex takes the square of the dimension.
    n_features: Annotated[int, Meta(le=2000)] = 3
    axes: int = 1
    tails: Literal["gaussian", "student"] = "gaussian"
    clutter: float = 0.0
    n_points: Annotated[int, Meta(ge=1, le=10**11)] | None = None
    seed: Annotated[int, Meta(ge=0)] = 0


def open_paper_cloud(parameters: str) -> OpenedCloud:
    """The cloud for `make_paper`'s parameters, written as NAME=VALUE with commas between."""
    recipe = _read_recipe(parameters)
    n_features, n_points = recipe.n_features, recipe.n_points or _POINTS_AN_AXIS * recipe.axes
    source = PaperDistribution(n_features, recipe.axes, recipe.tails, recipe.clutter, recipe.seed)
    rows = READ_VALUES // n_features
    cloud: Cloud
    if n_points <= rows:
        cloud = MemoryCloud(source.draw(n_points).points)
    else:
        edges = [*range(0, n_points, rows), n_points]
        cloud = ChunkedCloud(partial(_draw_rows, source, rows), edges, n_features)
    return OpenedCloud(cloud, n_points, [], None, None, [])


def _read_recipe(parameters: str) -> _Recipe:
    pairs = (part.partition("=") for part in parameters.lower().split(",") if part.strip())
    values = {name.strip().replace("-", "_"): _as_value(value) for name, _, value in pairs}
    try:
        return msgspec.convert(values, _Recipe, strict=False)
    except msgspec.ValidationError as error:
        cause = str(error).replace("`", "").replace(" - at $.", " for ").replace(" | null", "")
        raise UsageError(
            f"paper:{parameters} is not understood ({cause}); give any of "
            f"{', '.join(_Recipe.__struct_fields__)}, as in paper:axes=4,tails=student."
        ) from None


def _as_value(text: str) -> float | str:
    try:
        return float(text)
    except ValueError:
        return text.strip()


def _draw_rows(source: PaperDistribution, rows: int, start: int, stop: int) -> Floats:
    # Chunks of READ_VALUES are never joined, so each read is exactly one of them.
    return source.draw(stop - start, start // rows).points
