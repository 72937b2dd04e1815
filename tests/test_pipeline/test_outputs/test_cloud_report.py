import re

import numpy as np
import pytest
from playwright.sync_api import expect

from mcda.datasets import make_paper, make_star
from tests.commands import run_for_result

PIXELS = "document.getElementById('turntable').toDataURL()"


@pytest.fixture
def report(view, tmp_path):
    def report(points, *options):
        np.save(tmp_path / "cloud.npy", points)
        result = run_for_result("analyze", tmp_path / "cloud.npy", *options, out=tmp_path / "out")
        content = (tmp_path / "out" / "report.html").read_bytes()
        assert not re.search(rb"\b(nan|inf)\b", content) and len(content) < 1e6
        return result, view(content)

    return report


def numbers(text):
    return np.array(re.findall(r"-?[\d.]+", text), float).reshape(-1, 2)


def test_in_a_plane_the_rays_and_the_profiles_peaks_are_the_spokes(report):
    result, page = report(make_star(3, seed=1).points, "--center", "vertex")
    expect(page.locator("#spokes tbody tr")).to_have_count(3)
    outline = numbers(page.locator(".outline").get_attribute("points")) * (1, -1)
    reach = np.hypot(*outline.T)
    for ray, spoke in zip(page.locator(".ray").all(), result["spokes"], strict=True):
        tip = numbers(ray.get_attribute("d"))[1] * (1, -1)
        assert tip / np.hypot(*tip) == pytest.approx(spoke["direction"], abs=0.01)
        assert reach[(outline @ tip / reach).argmax()] == pytest.approx(np.hypot(*tip), rel=0.3)


@pytest.mark.parametrize("n_features", [3, 20])
def test_every_spoke_is_on_some_profile_and_the_cloud_turns(report, n_features):
    _, page = report(make_paper(n_features, axes=4, clutter=0.1, seed=2).points)
    expect(page.locator("h1")).to_contain_text("8 spokes, ")
    expect(page.locator("#others")).to_contain_text("clutter 0")
    # The clutter is a hundred times as far as the spokes reach, and must not shrink them.
    assert np.hypot(*numbers(page.locator(".ray:not(.dashed)").first.get_attribute("d"))[1]) > 50
    marked = page.locator("svg:has(.profile) .tag").all_text_contents()
    assert set(marked) >= set("01234567")
    page.focus("#turntable")
    page.keyboard.press("ArrowLeft")
    before = page.evaluate(PIXELS)
    page.keyboard.press("ArrowLeft")
    assert page.evaluate(PIXELS) != before
    page.set_viewport_size({"width": 375, "height": 700})
    assert page.evaluate("document.documentElement.scrollWidth") == 375


def test_the_profile_is_zero_where_there_are_no_points(report):
    _, page = report(np.random.default_rng(0).uniform(1, 9, (2000, 2)), "--center", "0,0")
    outline = numbers(page.locator(".outline").get_attribute("points"))
    quarter = len(outline) // 4
    assert outline[quarter // 2].any() and not outline[quarter + 3 : -3].any()


@pytest.mark.parametrize("n_features", [3, 6])
def test_a_tables_headings_name_the_dimensions_and_stay_text(view, tmp_path, n_features):
    names = ["age", "</script><img src=x>", *"cdef"][:n_features]
    points = np.random.default_rng(0).normal(size=(2000, n_features))
    points[:, 1] *= 10
    np.savetxt(tmp_path / "a.csv", points, delimiter=",", header=",".join(names), comments="")
    assert run_for_result("analyze", tmp_path / "a.csv", out=tmp_path)["columns"] == names
    page = view((tmp_path / "report.html").read_bytes())
    expect(page.locator("#spokes")).to_contain_text(names[1])
    assert page.locator("img").count() == 0


def test_noise_has_no_spokes_and_still_a_picture(report):
    _, page = report(np.random.default_rng(0).normal(size=(2000, 5)))
    expect(page.locator("h1")).to_have_text("No spokes")
    expect(page.locator(".profile")).to_have_count(1)


def test_the_published_method_is_marked_as_untested(report):
    _, page = report(np.random.default_rng(0).normal(size=(2000, 3)), "--method", "paper")
    expect(page.locator(".lead")).to_contain_text("untested")
    assert "P-value" not in page.locator("#spokes th").all_text_contents()


@pytest.mark.parametrize(
    "points",
    [
        np.ones((1, 3)),
        np.ones((50, 6)),
        np.array([[0.0, 0], [1, 1]]),
        np.arange(500.0)[:, None] * [1, 2, 3, 4],
        make_paper(3, n_points=1000).points * 1e100,
        make_paper(4, n_points=1000).points * 1e-100,
        np.where(np.arange(3000).reshape(-1, 3) % 4 == 0, np.nan, make_paper(n_points=1000).points),
        np.where(np.tile(np.eye(4), (250, 1)), np.nan, make_paper(4, n_points=1000).points),
    ],
    ids=["one", "constant", "two", "line", "huge", "tiny", "incomplete", "none-complete"],
)
def test_odd_clouds_are_drawn(report, points):
    _, page = report(points)
    expect(page.locator(".dots").first).to_be_attached()
