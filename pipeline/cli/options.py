"""Options that several commands share. Each group reaches the command as one object."""

from collections.abc import Callable
from dataclasses import dataclass, fields
from functools import partial, wraps
from typing import Any

import click

from pipeline.cli.messages import silence
from pipeline.cluster import Execution
from pipeline.filters import PointFilter

Command = Callable[..., None]
Decorator = Callable[[Command], Command]


@dataclass(frozen=True)
class Job:
    """What an analysis is to read, where it runs, and where its results go."""

    inputs: tuple[str, ...]
    out: str
    point_filter: PointFilter
    execution: Execution
    crs: str | None = None
    columns: tuple[str, ...] | None = None
    store: str | None = None
    scratch: str | None = None
    area: str | None = None


def gathered(name: str, build: Callable[..., Any], *options: Decorator, keys: str) -> Decorator:
    """Add `options` to a command, which gets `build(**values of keys)` as its argument `name`."""

    def decorate(command: Command) -> Command:
        @wraps(command)
        def run(**values: Any) -> None:
            taken = {key: values.pop(key) for key in keys.split() if key in values}
            command(**values, **{name: build(**taken)})

        decorated: Command = run
        for option in reversed(options):
            decorated = option(decorated)
        return decorated

    return decorate


def _split_names(_: click.Context, __: click.Parameter, text: str | None) -> tuple[str, ...] | None:
    return None if text is None else tuple(name.strip() for name in text.split(","))


def _execution(**values: Any) -> Execution:
    return Execution(**values)


def _point_filter(**values: Any) -> PointFilter:
    return PointFilter.parse(**values)


inputs = click.argument("inputs", metavar="INPUT...", nargs=-1, required=True)
out = click.option("--out", metavar="DIR", required=True, help="Folder or URL for the results.")
store = click.option(
    "--store", metavar="STORE", help="Keep the points in this Zarr store, so later runs are quick."
)
scratch = click.option(
    "--scratch",
    metavar="DIR",
    help="Folder or URL for temporary points.  [default: the system's; with --scheduler, by --out]",
)
crs = click.option("--crs", metavar="CRS", help="Supply or override the CRS, as in EPSG:2154.")
area = click.option(
    "--area",
    metavar="AREA",
    help="Read only the tiles under XMIN,YMIN,XMAX,YMAX, or under a file of polygons.",
)
columns = click.option(
    "--columns",
    metavar="NAMES",
    callback=_split_names,
    help="Name a table's columns in order, as in x,y,z,intensity.",
)
quiet = click.option(
    "--quiet",
    "-q",
    is_flag=True,
    expose_value=False,
    callback=lambda context, _, is_quiet: silence(context) if is_quiet else None,
    help="Print only warnings and errors.",
)

execution = gathered(
    "execution",
    _execution,
    click.option("--workers", type=int, metavar="N", help="Cores to use here.  [default: all]"),
    click.option("--memory-limit", metavar="SIZE", help="For each of those workers, as in 2GB."),
    click.option("--scheduler", metavar="ADDRESS", help="Run on this Dask cluster instead."),
    click.option(
        "--cluster-timeout",
        type=float,
        default=30.0,
        show_default=True,
        metavar="SECONDS",
        help="Give up on a scheduler that is silent, or has no workers, for this long.",
    ),
    click.option("--tls-ca-file", metavar="FILE", help="Certificate of the cluster's authority."),
    click.option("--tls-cert", metavar="FILE", help="This client's certificate."),
    click.option("--tls-key", metavar="FILE", help="This client's private key."),
    keys="workers memory_limit scheduler cluster_timeout tls_ca_file tls_cert tls_key",
)


def _filters(*own: Decorator, streets: bool) -> Decorator:
    return gathered(
        "point_filter",
        partial(_point_filter, streets=streets),
        *own,
        click.option("--z", metavar="LO:HI", help="Elevations to keep, in metres."),
        click.option("--keep-withheld", is_flag=True, help="Keep points flagged as withheld."),
        keys="classes intensity z height keep_withheld",
    )


cloud_filters = _filters(
    click.option("--classes", metavar="LIST", help="As in 2,11.  [default: all but noise]"),
    click.option("--intensity", metavar="LO:HI", help="Intensities to keep.  [default: all]"),
    streets=False,
)
street_filters = _filters(
    click.option(
        "--classes",
        metavar="LIST",
        help="As in 2,11: seek streets only on these.  [default: all but noise]",
    ),
    click.option(
        "--intensity",
        metavar="LO:HI",
        help="The range of the streets, as in 0:900.  [default: auto]",
    ),
    click.option("--height", metavar="LO:HI", help="Metres above the local ground, as for walls."),
    streets=True,
)


def _job(*own: Decorator) -> Decorator:
    keys = " ".join(field.name for field in fields(Job))
    shared = (crs, columns, scratch, execution, quiet)
    return gathered("job", Job, inputs, out, *own, *shared, keys=keys)


cloud_job = _job(cloud_filters)
street_job = _job(street_filters, area, store)
