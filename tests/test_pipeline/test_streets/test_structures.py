import numpy as np
import pytest

from pipeline.streets.ground import heights_above_ground
from tests.street_sites import Drawing, assert_arms


@pytest.mark.parametrize("options", [{"classes": "6"}, {"height": "3:"}])
@pytest.mark.parametrize("density", [1, 10])
def test_the_wings_of_a_building(options, density):
    drawing = Drawing(density)
    drawing.build(drawing.strip(30, 9, length=22) | drawing.strip(120, 9, length=16))
    site = drawing.site(at=(1, 2), **options)
    assert_arms(site, [30, 120], within=3)
    assert [arm.radius for arm in site.spokes] == pytest.approx([22, 16], abs=1.5)
    assert [arm.width for arm in site.spokes] == pytest.approx([9, 9], abs=0.7)


@pytest.mark.parametrize("bearing", [0, 3, 40, 72])
@pytest.mark.parametrize("radius", [15, 25])
def test_the_outer_corner_of_two_wings_is_no_third(bearing, radius):
    drawing = Drawing(10)
    drawing.build(drawing.strip(bearing, 10, 25) | drawing.strip(bearing + 90, 10, 25))
    site = drawing.site(at=(1, 1), radius=radius, classes="6")
    assert_arms(site, [bearing, bearing + 90], within=3)


@pytest.mark.parametrize("density", [0.5, 2, 10, 40])
def test_a_square_house_has_no_wings(density):
    drawing = Drawing(density, reach=35)
    drawing.build(drawing.strip(30, 12, length=6))
    assert drawing.site(at=(1, 2), classes="6").spokes == []


@pytest.mark.parametrize("thickness", [0.2, 0.5])
def test_the_runs_of_a_fence_on_a_hillside(thickness):
    drawing = Drawing(12)
    drawing.z += 0.1 * drawing.x
    runs = {31.5: 22, 133: 12, 260: 40}
    for bearing, length in runs.items():
        drawing.build(drawing.strip(bearing, thickness, length, start=0), height=1.6, code=1)
    drawing.build(drawing.strip(330, 8, start=5))
    site = drawing.site(at=(1, 2), height="0.5:3")
    assert_arms(site, list(runs), within=2.5)
    assert [arm.radius for arm in site.spokes] == pytest.approx([22, 12, 25], abs=2)


@pytest.mark.parametrize("is_classified", [True, False])
@pytest.mark.parametrize("unit_m", [1, 0.3048])
def test_heights_are_measured_from_the_local_ground(is_classified, unit_m):
    drawing = Drawing(reach=30)
    drawing.z += 0.1 * drawing.x + np.sin(drawing.y / 15)
    car, house = drawing.strip(30, 2, 4), (drawing.x < -10) & (drawing.y > 5)
    drawing.build(car, height=1.5, code=1).build(house)
    drawing.classes *= is_classified
    heights = heights_above_ground(drawing.points(unit_m), unit_m)
    assert np.quantile(np.abs(heights[~car & ~house]), 0.99) < 0.3
    assert heights[car] == pytest.approx(1.5, abs=0.4)
    assert heights[house].min() > 5
