import numpy as np
import pytest

from tests.reference_pca import COMPARISONS, auto_over_peers


@pytest.mark.parametrize("name", COMPARISONS)
def test_the_authors_answers_are_reproduced(shared, name):
    components, objectives = np.array(list(COMPARISONS[name](shared / "reference"))).T
    assert components.max() < 1e-7
    assert objectives.max() < 1e-9


def test_auto_is_never_below_the_authors_local_methods(shared):
    assert min(auto_over_peers(shared / "reference")) > 1 - 1e-12
