"""Missing entries (NaN) before any spoke is known."""

import numpy as np

from mcda.arrays import Floats
from mcda.norms import lengths


def fill_evenly(centered: Floats, seed: int) -> Floats:
    """Complete the rows, in place, as if the cloud had no preferred direction.

    That blurs a spoke but makes none, as filling with zeros would. Empty rows become zero.
    """
    if not np.isnan(centered.sum()):
        return centered
    rows = np.flatnonzero(np.isnan(centered).any(axis=1))
    absent = np.isnan(centered[rows])
    known = np.where(absent, 0, centered[rows])
    length, present = lengths(known), np.maximum((~absent).sum(axis=1), 1)
    noise = np.random.default_rng(seed).standard_normal(known.shape)
    known *= (lengths(noise * ~absent) / np.where(length > 0, length, 1))[:, None]
    known += noise * absent
    radii = length * np.sqrt(centered.shape[1] / present)
    centered[rows] = known * (radii / np.maximum(lengths(known), 1e-300))[:, None]
    return centered
