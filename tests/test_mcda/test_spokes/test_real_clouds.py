"""The default method on real clouds."""

import pytest

from mcda import MCDA
from tests.real_clouds import NO_STARS, STARS, donor_shares, load, score


@pytest.mark.parametrize("name", STARS)
@pytest.mark.filterwarnings("error")
def test_real_stars(shared, name):
    cloud, (tolerance, needed, fair) = load(shared / "clouds", name), STARS[name]
    model = MCDA().fit(cloud["points"])
    right, further = score(cloud["directions"], model.directions_, tolerance)
    assert right >= needed
    assert further <= fair
    if name.startswith("hashing"):
        ours, usual = donor_shares(cloud, model)
        assert ours >= usual - 0.02


@pytest.mark.parametrize("name", NO_STARS)
def test_cones_and_blobs_are_said_to_be_no_stars(shared, name):
    points = load(shared / "clouds", name)["points"]
    with pytest.warns(UserWarning, match="not a star"):
        model = MCDA().fit(points)
    assert model.clutter_counts_.sum() < len(points) / 2
