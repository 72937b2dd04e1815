"""MCDA and four kinds of PCA on one cloud: their directions, the angles between them, and times."""

import time
from collections.abc import Callable
from dataclasses import replace
from functools import partial
from itertools import combinations
from typing import NamedTuple

import numpy as np
from msgspec import Struct
from numba.core.event import install_timer

from mcda import L1PCA, L1PCAStar, ProjectionPursuitPCA
from mcda.arrays import Floats
from mcda.clouds import Cloud, MemoryCloud, draw_sample
from mcda.errors import ParameterError
from mcda.pca.basis import orient
from mcda.pca.hyperplane import descent_seconds
from mcda.pca.projection_pursuit import pursuit_seconds
from mcda.pca.scales import SCALES
from mcda.pca.spectrum import find_mean, find_spectrum
from mcda.spokes.settings import Settings
from mcda.spokes.star import FittedStar
from pipeline.analysis.cloud import OpenedCloud
from pipeline.analysis.whole_cloud import analyze_cloud
from pipeline.cluster import Cluster
from pipeline.errors import UsageError
from pipeline.filters import PointFilter
from pipeline.results import OK, Result
from pipeline.wording import counted

NOT_RUN = "not_run"
# The most that is loaded for the methods that need every point at once: 256 MB.
LOADED_VALUES = 1 << 25
# Roughly, for all the passes over a chunked cloud. It only decides whether to start processes.
SECONDS_A_VALUE = 2e-7


class Method(Struct, kw_only=True):
    """One method's answer. `degrees_from_spokes` is each direction's angle to the nearest spoke."""

    name: str
    status: str
    note: str
    seconds: float | None = None
    center: list[float] | None = None
    directions: list[list[float]] = []
    degrees_from_spokes: list[float] = []


class Angles(Struct):
    """Between the lines of two methods' directions, from 0 to 90: a row for each of the first's."""

    first: str
    second: str
    degrees: list[list[float]]


class Comparison(Result, kw_only=True):
    """The result of `compare`. `n_used` counts the points after filters."""

    n_used: int
    methods: list[Method]
    angles: list[Angles]


class _Fit(NamedTuple):
    center: Floats
    directions: Floats
    note: str = ""


def compare_methods(
    opened: OpenedCloud,
    cluster: Cluster,
    settings: Settings,
    point_filter: PointFilter,
    count: int,
    time_limit: float,
) -> tuple[Comparison, FittedStar]:
    """Fit each method, or say why it cannot be fitted. MCDA, with `settings`, comes first."""
    cloud = opened.cloud
    if count > cloud.n_features > 1:  # MCDA refuses a single column, and says why.
        raise UsageError(
            f"--components {count} is more than the cloud's {cloud.n_features} dimensions; "
            f"ask for at most {cloud.n_features}."
        )
    n_values = cloud.n_points * cloud.n_features
    with cluster.computing("Reading points"):
        if n_values <= LOADED_VALUES:
            cloud = MemoryCloud(draw_sample(cloud, cloud.n_points, seed=0))
    analyze = partial(analyze_cloud, replace(opened, cloud=cloud), cluster, settings, point_filter)
    (analysis, star), seconds = _timed(analyze)
    with cluster.computing("Fitting the PCA methods", SECONDS_A_VALUE * n_values):
        methods = [
            _describe_star(star, seconds, analysis.n_used),
            *_run_pcas(cloud, count, time_limit, star),
        ]
    found = [method for method in methods if method.directions]
    return Comparison(
        crs=analysis.crs,
        unit_m=analysis.unit_m,
        n_points=analysis.n_points,
        n_used=analysis.n_used,
        settings=analysis.settings | {"components": str(count), "time_limit": f"{time_limit:g}"},
        methods=methods,
        angles=[_angles_between(first, second) for first, second in combinations(found, 2)],
        skipped=analysis.skipped,
        warnings=analysis.warnings,
    ), star


def _describe_star(star: FittedStar, seconds: float, n_used: int) -> Method:
    searched = star.coverage.n_searched
    sampled = f", sought in a sample of {searched:,}" if searched < n_used else ""
    clutter = f" and {counted(len(star.clutter), 'group')} of clutter" if star.clutter else ""
    return Method(
        name="MCDA",
        status=OK,
        note=counted(len(star.spokes), "spoke") + clutter + sampled,
        seconds=seconds,
        center=star.center.tolist(),
        directions=[spoke.direction.tolist() for spoke in star.spokes],
    )


def _run_pcas(cloud: Cloud, count: int, time_limit: float, star: FittedStar) -> list[Method]:
    def fit_in_memory(model: L1PCAStar | ProjectionPursuitPCA, expected_seconds: float) -> _Fit:
        _require_room(cloud, expected_seconds, time_limit)
        model.fit(cloud)
        return _Fit(model.center_, model.components_)

    shape = cloud.n_points, cloud.n_features
    fits: dict[str, Callable[[], _Fit]] = {
        "PCA": partial(_fit_classical, cloud, count),
        "L1PCA": partial(_fit_l1, cloud, count),
        "ProjectionPursuitPCA": partial(
            fit_in_memory,
            ProjectionPursuitPCA(count),
            pursuit_seconds(*shape, count, SCALES["mad"]),
        ),
        "L1PCAStar": partial(fit_in_memory, L1PCAStar(count), descent_seconds(*shape)),
    }
    if gaps := star.n_incomplete + star.n_empty:
        note = f"Not run: it needs complete rows, and values are missing in {counted(gaps, 'row')}."
        return [Method(name=name, status=NOT_RUN, note=note) for name in fits]
    return [_run(name, fit, star) for name, fit in fits.items()]


def _run(name: str, fit: Callable[[], _Fit], star: FittedStar) -> Method:
    try:
        found, seconds = _timed(fit)
    except ParameterError as refusal:
        return Method(name=name, status=NOT_RUN, note=f"Not run: {refusal}")
    spokes = [spoke.direction for spoke in star.spokes]
    nearest = _degrees(found.directions, np.array(spokes)).min(axis=1).tolist() if spokes else []
    return Method(
        name=name,
        status=OK,
        note=found.note,
        seconds=seconds,
        center=found.center.tolist(),
        directions=found.directions.tolist(),
        degrees_from_spokes=nearest,
    )


def _fit_classical(cloud: Cloud, count: int) -> _Fit:
    mean = find_mean(cloud)
    return _Fit(mean, orient(find_spectrum(cloud, mean).leading(count).T))


def _fit_l1(cloud: Cloud, count: int) -> _Fit:
    model = L1PCA(count).fit(cloud)
    if model.certified_:
        certainty = "the global optimum"
    else:
        certainty = f"at least {int(100 * model.objective_ / model.upper_bound_)}% of the optimum"
    return _Fit(model.center_, model.components_, f"{model.solver_} solver, {certainty}")


def _require_room(cloud: Cloud, expected_seconds: float, time_limit: float) -> None:
    if not isinstance(cloud, MemoryCloud):
        raise ParameterError(
            f"it needs all {cloud.n_points:,} points in memory, and at most "
            f"{LOADED_VALUES // cloud.n_features:,} are loaded; give fewer."
        )
    if expected_seconds > time_limit:
        raise ParameterError(
            f"it would take about {float(f'{expected_seconds:.2g}'):,.12g} s on one core; "
            "give fewer points, or raise --time-limit."
        )


def _timed[T](fit: Callable[[], T]) -> tuple[T, float]:
    """The result and its wall time, less what numba spent compiling or loading kernels here."""
    compiling: list[float] = []
    start = time.perf_counter()
    with install_timer("numba:compiler_lock", compiling.append):
        result = fit()
    return result, time.perf_counter() - start - sum(compiling)


def _angles_between(first: Method, second: Method) -> Angles:
    degrees = _degrees(np.array(first.directions), np.array(second.directions))
    return Angles(first.name, second.name, degrees.tolist())


def _degrees(first: Floats, second: Floats) -> Floats:
    return np.degrees(np.arccos(np.minimum(np.abs(first @ second.T), 1.0)))
