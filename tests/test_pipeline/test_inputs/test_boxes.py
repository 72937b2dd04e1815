import numpy as np
import pytest

from pipeline.inputs.boxes import BoxIndex, overlap


@pytest.mark.parametrize("count", [0, 1, 200])
def test_the_index_finds_what_testing_every_box_finds(count):
    rng = np.random.default_rng(count)

    def boxes(count):
        corners = rng.integers(40, size=(count, 2))
        return np.hstack([corners, corners + rng.geometric(0.3, (count, 2)) - 1]).tolist()

    known = boxes(count)
    index = BoxIndex(known)
    for window in boxes(100):
        assert index.touching(window) == [n for n, box in enumerate(known) if overlap(box, window)]
