"""Find the spokes of a cloud, by whichever method the settings name."""

from dataclasses import replace
from functools import partial

from mcda.clouds import Cloud
from mcda.errors import DataError
from mcda.spokes.as_published import run_published
from mcda.spokes.default import analyze_cloud
from mcda.spokes.settings import Settings
from mcda.spokes.star import FittedStar
from mcda.spokes.wide import analyze_wide_cloud
from mcda.threads import serial_blas

MOST_DIRECT_FEATURES = 256


def find_spokes(cloud: Cloud, settings: Settings) -> FittedStar:
    """The result depends on the points and settings alone, not on chunks, threads or workers."""
    if cloud.is_complex:
        raise DataError("Complex data not supported by MCDA; use L1PCA, or give real points.")
    if cloud.n_features < 2:
        raise DataError("Spokes need two or more dimensions, but n_features = 1; add a column.")
    default = analyze_cloud if cloud.n_features <= MOST_DIRECT_FEATURES else analyze_wide_cloud
    with serial_blas():
        if settings.method == "auto":
            return default(cloud, settings)
        plain = replace(settings, method="auto", starts="all", neighbor_angle=None, shard_size=None)
        return run_published(cloud, settings, partial(default, cloud, plain))
