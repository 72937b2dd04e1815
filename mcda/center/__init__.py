"""The central point of a cloud: the paper's section 2.1."""

from mcda.center.coordinate import coordinate_median
from mcda.center.geometric import MedianSearch, find_median, geometric_median, sample_median
from mcda.center.locate import locate_center

__all__ = [
    "MedianSearch",
    "coordinate_median",
    "find_median",
    "geometric_median",
    "locate_center",
    "sample_median",
]
