from types import SimpleNamespace

import numpy as np
import pytest

from pipeline.errors import UsageError
from pipeline.filters import PointFilter

POINTS = SimpleNamespace(
    z=np.array([0.0, 1, 2, 3, 4, 5]),
    classification=np.array([2, 2, 6, 7, 18, 2], np.uint8),
    intensity=np.array([10, 30, 31, 0, 0, 10], np.uint16),
    withheld=np.array([False] * 5 + [True]),
)


@pytest.mark.parametrize(
    ("options", "kept"),
    [
        ({}, [0, 1, 2]),
        ({"classes": "ALL"}, [0, 1, 2]),
        ({"classes": "6, 7"}, [2, 3]),
        ({"classes": [2]}, [0, 1]),
        ({"classes": 2, "keep_withheld": True}, [0, 1, 5]),
        ({"intensity": "10:30"}, [0, 1]),
        ({"intensity": [30, 1e9]}, [1, 2]),
        ({"z": ":1"}, [0, 1]),
        ({"z": "1.5:"}, [2]),
        ({"z": "-3:0"}, [0]),
    ],
)
def test_mask(options, kept):
    assert np.flatnonzero(PointFilter.parse(**options).mask(POINTS)).tolist() == kept


@pytest.mark.parametrize(
    ("options", "classes", "intensity"),
    [
        ({}, None, "auto"),
        ({"classes": "all"}, None, "auto"),
        ({"classes": "11,2"}, (2, 11), "auto"),
        ({"classes": "6"}, (6,), None),
        ({"classes": "6", "intensity": "Auto"}, (6,), "auto"),
        ({"intensity": "all"}, None, None),
        ({"height": "0.5:3"}, None, None),
    ],
)
def test_street_defaults(options, classes, intensity):
    chosen = PointFilter.parse(**options, streets=True)
    assert (chosen.classes, chosen.intensity) == (classes, intensity)


@pytest.mark.parametrize(
    ("name", "value"),
    [
        *(("classes", value) for value in ("", "ground", "256", "-1", "2.5", [])),
        *(("z", value) for value in ("5", "3:1", "1:2:3", "nan:1", "a:b", [1])),
        ("intensity", "auto"),
        ("height", "1-3"),
    ],
)
def test_a_wrong_option_is_named(name, value):
    with pytest.raises(UsageError, match=f"--{name}"):
        PointFilter.parse(**{name: value})


def test_the_description_can_be_typed_back():
    chosen = PointFilter.parse("2,11", "auto", ":12.25", "0:1", streets=True)
    text = chosen.describe()
    del text["withheld"]
    assert PointFilter.parse(**text, streets=True) == chosen
