import numpy as np
import pytest

from pipeline.streets.strips.model import Samples, Sought, angle_between
from pipeline.streets.strips.search import find_strips

STREETS = Sought(radius=25.0, narrowest=2.5, widest=15.0, shortest=17.5, run_on=True)


def plane(seed, count=2500):
    return np.random.default_rng(seed).uniform(-32, 32, (2, count))


def on_strips(x, y, center, bearings, widths):
    on = np.zeros(len(x), bool)
    for bearing, width in zip(bearings, widths, strict=True):
        local = (y - center[1] + 1j * (x - center[0])) * np.exp(-1j * bearing)
        on |= (local.real > -width / 2) & (np.abs(local.imag) < width / 2)
    return on


def samples_of(x, y, *readings, doubts=None):
    votes = np.stack([np.column_stack([np.ones(len(x)), on]) for on in readings], axis=1)
    return Samples(x, y, votes.astype(np.float32), np.array(doubts or [0.0] * len(readings)))


@pytest.mark.parametrize("seed", range(20))
def test_a_random_star_is_found_from_a_rough_centre_through_noise(seed):
    rng = np.random.default_rng(seed)
    count = rng.integers(3, 6)
    bearings = np.sort((rng.uniform(0, 7) + np.arange(count) * 2 * np.pi / count) % (2 * np.pi))
    bearings += rng.uniform(-0.2, 0.2, count)
    widths, center = rng.uniform(4, 9, count), rng.uniform(-2.5, 2.5, 2)
    x, y = plane(seed)
    on = on_strips(x, y, center, bearings, widths) ^ (rng.random(len(x)) < 0.08)

    star = find_strips(samples_of(x, y, on), STREETS)

    assert len(star.strips) == count
    assert np.hypot(*(star.center - center)) < 1
    for bearing, width in zip(bearings, widths, strict=True):
        strip = min(star.strips, key=lambda strip: angle_between(strip.bearing, bearing))
        assert np.degrees(angle_between(strip.bearing, bearing)) < 3
        assert strip.width == pytest.approx(width, abs=1)


@pytest.mark.parametrize("turn", [0.3, np.pi / 2, 4.0])
def test_turning_the_plane_turns_the_strips(turn):
    x, y = plane(0)
    on = on_strips(x, y, (1, -2), [0.5, 2.0, 3.7], [6, 5, 8])
    turned = (y + 1j * x) * np.exp(1j * turn)
    first = find_strips(samples_of(x, y, on), STREETS)
    second = find_strips(samples_of(turned.imag.copy(), turned.real.copy(), on), STREETS)
    expected = sorted((strip.bearing + turn) % (2 * np.pi) for strip in first.strips)
    assert [strip.bearing for strip in second.strips] == pytest.approx(expected, abs=0.01)


def test_the_profile_peaks_along_the_strips():
    x, y = plane(0)
    on = on_strips(x, y, (0, 0), [0, np.pi / 2], [6, 6])
    profile = find_strips(samples_of(x, y, on), STREETS).profile.reshape(8, -1)[:, 0]
    assert profile[[0, 2]].min() > 15
    assert profile[4:7].max() < 5


@pytest.mark.parametrize("seed", range(6))
@pytest.mark.parametrize("count", [1000, 2500])
@pytest.mark.parametrize("figure", ["nothing", "everything", "noise", "half", "quarter", "disc"])
def test_figures_without_strips_have_none(figure, count, seed):
    x, y = plane(seed, count)
    local = (x + 1j * y) * np.exp(1j * seed)
    on = {
        "nothing": x > 99,
        "everything": x < 99,
        "noise": np.random.default_rng(seed + 50).random(count) < 0.5,
        "half": local.real > seed - 4,
        "quarter": (local.real > -3) & (local.imag > -3),
        "disc": np.abs(local) < 6 + 3 * seed,
    }[figure]
    star = find_strips(samples_of(x, y, on), STREETS)
    assert star.strips == []
    assert star.center.tolist() == [0, 0]


def test_each_strip_takes_the_reading_that_shows_it():
    x, y = plane(1)
    dark = on_strips(x, y, (0, 0), [0.4, 0.4 + np.pi], [7, 7])
    paler = dark | on_strips(x, y, (0, 0), [2.0], [5])
    strips = find_strips(samples_of(x, y, dark, paler, doubts=[0.0, 0.5]), STREETS).strips
    assert [strip.reading for strip in strips] == [0, 1, 0]


def test_no_samples_give_no_strips():
    nothing = np.empty(0)
    assert find_strips(samples_of(nothing, nothing, nothing), STREETS).strips == []
