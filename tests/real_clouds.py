"""Real clouds with known spokes, and their scores, for tests and benchmarks."""

import numpy as np
from scipy.optimize import linear_sum_assignment
from scipy.signal import stft

# The tolerance in degrees, the directions needed, and the further spokes that are fair: the flow
# cytometry has a real streak, and an oval of unstained cells.
STARS = {
    "hashing_lung": (5, 8, 0),
    "hashing_lines": (5, 3, 0),
    "flow_spillover": (0.5, 3, 3),
    "ridgecrest": (10, 3, 0),
    "speech_4x2": (1, 8, 0),
    "speech_4x2_close": (1.5, 8, 0),
    "speech_6x3": (2, 10, 0),
}
NO_STARS = ("ihc_stains", "samson", "pbmc")


def load(folder, name):
    with np.load(folder / f"{name}.npz") as arrays:
        return dict(arrays)


def score(truth, found, degrees):
    """How many true directions have a spoke of their own this near, and how many spokes remain."""
    is_near = truth @ found.T > np.cos(np.radians(degrees))
    right = int(is_near[linear_sum_assignment(is_near, maximize=True)].sum())
    return right, len(found) - right


def donor_shares(cloud, model):
    """The shares of single cells given to their donor by `model`, and by the usual rule."""
    is_single = cloud["labels"] >= 0
    points, donors = cloud["points"], cloud["labels"][is_single]
    owners = np.append((model.directions_ @ cloud["directions"].T).argmax(axis=1), -1)
    logs = np.log1p(points.astype(float))
    guesses = owners[model.predict(points)], (logs - logs.mean(axis=0)).argmax(axis=1)
    return tuple(np.mean(guess[is_single] == donors) for guess in guesses)


def mix_voices(folder, seed):
    """The Fourier coefficients of three or four voices in two channels, 25° or more apart."""
    rng, voices = np.random.default_rng(seed), load(folder, "voices")["voices"].astype(float)
    count, least = rng.integers(3, 5), np.radians(25)
    gaps = least + rng.dirichlet(np.ones(count)) * (np.pi - count * least)
    angles = rng.uniform(0, np.pi) + np.cumsum(gaps)
    axes = np.column_stack([np.cos(angles), np.sin(angles)])
    chosen = rng.permutation(voices)[:count]
    channels = axes.T @ (chosen / chosen.std(axis=1, keepdims=True))
    coefficients = stft(channels, nperseg=1024)[2].reshape(2, -1).T
    return np.vstack([coefficients.real, coefficients.imag]), np.vstack([axes, -axes])
