"""The street model's NumPy code and the raster filters, against naive versions."""

import numpy as np
import pytest
from scipy import ndimage
from scipy.special import expit

from pipeline.streets import grids
from pipeline.streets.model import WEIGHTS, run_model
from pipeline.streets.rasters import CHANNELS


def naive_layer(arrays, name, x):
    kernel = arrays[name].astype(float)
    size = len(kernel)
    stride, padding = (1, 1) if size == 3 else (size, 0)
    padded = np.pad(x, [(padding, padding)] * 2 + [(0, 0)])
    out = np.empty((len(x) // stride, x.shape[1] // stride, kernel.shape[-1]))
    for row, column in np.ndindex(out.shape[:2]):
        patch = padded[row * stride :, column * stride :][:size, :size]
        out[row, column] = np.einsum("ijk,ijkl->l", patch, kernel)
    return out + arrays[f"{name}_bias"]


def naive_unet(arrays, x, level=0):
    def residuals(prefix, x):
        for name in sorted(name for name in arrays if name[:-1] == prefix):
            x = np.maximum(x + naive_layer(arrays, name, x), 0)
        return x

    x = residuals(f"down{level}_", np.maximum(naive_layer(arrays, f"enter{level}", x), 0))
    if f"enter{level + 1}" not in arrays:
        return x
    below = naive_layer(arrays, f"leave{level + 1}", naive_unet(arrays, x, level + 1))
    return residuals(f"up{level}_", np.maximum(x + np.kron(below, np.ones((2, 2, 1))), 0))


def test_the_model_gives_what_naive_convolutions_do():
    # Wide enough to be multiplied in several bands.
    channels = np.random.default_rng(0).uniform(-1, 1, (48, 160, len(CHANNELS))).astype(np.float32)
    with np.load(WEIGHTS) as stored:
        arrays = dict(stored)
    stem = np.maximum(naive_layer(arrays, "stem", channels), 0)
    head = naive_layer(arrays, "head", naive_unet(arrays, stem)).clip(-20, 20)
    found = run_model(channels)
    np.testing.assert_allclose(found.street, expit(head[..., 0]), rtol=1e-3)
    np.testing.assert_allclose(found.junction, expit(head[..., 2]), rtol=1e-3)
    np.testing.assert_allclose(found.width, np.exp(head[..., 3]), rtol=1e-3)


def test_the_weights_are_under_2_mb():
    assert WEIGHTS.stat().st_size < 2_000_000


@pytest.mark.parametrize("reach", [1, 3, 6, 24])
def test_the_filters_give_what_scipys_do(reach):
    values = np.random.default_rng(reach).normal(size=(37, 50)).astype(np.float32)
    size = 2 * reach + 1
    assert (grids.erode(values, reach) == ndimage.minimum_filter(values, size)).all()
    assert (grids.dilate(values, reach) == ndimage.maximum_filter(values, size)).all()
    blurred = ndimage.gaussian_filter(values, reach / 2.5, mode="constant", radius=reach)
    np.testing.assert_allclose(grids.blur(values, reach / 2.5), blurred, atol=1e-5)
