"""The day on which a tile was flown."""

from datetime import UTC, date, datetime, timedelta
from typing import Any

import numpy as np
from numpy.typing import NDArray

# Adjusted GPS time counts seconds from here.
_EPOCH = datetime(1980, 1, 6, tzinfo=UTC) + timedelta(seconds=1e9)
_FIRST_SURVEYS = datetime(1993, 1, 1, tzinfo=UTC)
# Times within the GPS week run on past its end when a flight does.
_WEEK_TIME_LIMIT = 2 * 7 * 86_400
_STRIDE = 997


class GpsTimes:
    """A sample of a file's GPS times.

    The values alone tell adjusted time from seconds of the week, since many files that hold the
    first have a header flag that says the second.
    """

    def __init__(self) -> None:
        self._samples = [np.empty(0)]

    def add(self, times: NDArray[Any]) -> None:
        self._samples.append(times[::_STRIDE].copy())

    def day(self) -> date | None:
        """The day, in UTC, of the median time, if most of the times can be dates."""
        times = np.concatenate(self._samples)
        first, last = ((t - _EPOCH).total_seconds() for t in (_FIRST_SURVEYS, datetime.now(UTC)))
        dated = times[(times > first) & (times < last) & (np.abs(times) > _WEEK_TIME_LIMIT)]
        if 2 * len(dated) <= len(times):
            return None
        return (_EPOCH + timedelta(seconds=np.sort(dated)[len(dated) // 2])).date()


def is_plausible(day: date) -> bool:
    """Whether a survey's file can have been made on this day, in any time zone."""
    return _FIRST_SURVEYS.date() <= day <= datetime.now(UTC).date() + timedelta(days=1)
