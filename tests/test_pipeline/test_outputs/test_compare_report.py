import re

import numpy as np
from playwright.sync_api import expect

from mcda.datasets import make_star
from tests.commands import run_for_result
from tests.pages import fits_sideways


def test_the_nearest_spoke_is_named_at_any_width(view, tmp_path):
    np.save(tmp_path / "star.npy", make_star(3, seed=1).points)
    found, *others = run_for_result("compare", tmp_path / "star.npy", out=tmp_path)["methods"]
    page = view((tmp_path / "report.html").read_bytes())
    for row, method in zip(page.locator("#methods tbody tr").all()[1:], others, strict=True):
        cosines = np.abs(np.array(method["directions"]) @ np.transpose(found["directions"]))
        named = re.findall(r"° from spoke (\d)", row.inner_text())
        assert named and list(map(int, named)) == list(cosines.argmax(axis=1))
    for width in (1400, 960, 861, 860, 390):
        page.set_viewport_size({"width": width, "height": 800})
        card, table = (page.locator(f"#methods {part}") for part in (".card", "table"))
        assert table.bounding_box()["width"] <= card.bounding_box()["width"]
        assert page.locator("#methods .note").first.bounding_box()["width"] > 150
        assert fits_sideways(page)
    expect(page.locator("#inputs")).to_contain_text("star.npy")
