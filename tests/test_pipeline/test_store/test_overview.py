import numpy as np
import pytest

from pipeline.store import thumbnail
from pipeline.store.overview import draw_overview
from tests.lidar_files import EAST, NORTH, opened, scatter, write_las


@pytest.mark.parametrize(("cells", "level"), [(512**2, 0), (400, 1), (16, 2)])
def test_every_level_shows_the_ground_north_up_without_noise(tmp_path, monkeypatch, cells, level):
    monkeypatch.setattr(thumbnail.level_for, "__defaults__", (cells,))
    for number, count in enumerate([150_000, 3000]):
        points = scatter(count, east=EAST + 100 * number)
        points["z"], points["intensity"] = points["y"] - NORTH, 100 + 100 * number
        points["classification"][:50], points["z"][:50] = 7, 900
        write_las(tmp_path / "tiles" / f"{number}.las", points)
    with opened(tmp_path / "tiles", store=tmp_path / "store") as archive:
        assert thumbnail.level_for(archive.n_points) == level
        overview = draw_overview(archive)
    west, south, east, north = overview.bounds
    pixel = (east - west) / overview.height.shape[1]
    assert (west, south) == pytest.approx((EAST, NORTH), abs=0.1) and east >= EAST + 199.9
    middles = north - NORTH - (np.arange(len(overview.height)) + 0.5) * pixel
    assert np.nanmax(np.abs(overview.height[:, 0] - middles)) < 1.5 * pixel
    assert np.isfinite(overview.height[1:, :-1]).mean() > 0.9
    assert np.nanmean(overview.intensity[:, [0, -2]], axis=0) == pytest.approx([100, 200])
