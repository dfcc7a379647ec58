"""Counts time in the periods of a pandas frequency. The reproduction script holds a copy of `Calendar`'s source."""

import re
from typing import Any

import numpy as np
import pandas as pd


class Calendar:
    """The periods of a frequency, numbered from the one that holds the first timestamp.

    Weeks, months, quarters and years start where the timestamps do, so "W" suits Mondays as well as Sundays.
    """

    def __init__(self, frequency: str, timestamps: Any) -> None:
        self.timestamps = pd.DatetimeIndex(timestamps)
        self.offset = self._aligned(self.offset_of(frequency))
        self.start = self.offset.rollback(self.timestamps.min())
        self.length = self.start + self.offset - self.start
        # A timestamp may come a little early, as a local midnight does in summer time.
        self.slack = min(self.length / 2, pd.Timedelta(hours=12))

    @staticmethod
    def offset_of(frequency: str) -> Any:
        """Read a frequency. The names from before pandas 3, such as "M" and "H", are understood too."""
        renamed = {"M": "ME", "Q": "QE", "Y": "YE", "A": "YE", "AS": "YS", "H": "h", "T": "min", "S": "s"}
        name = frequency
        unit = re.search(r"[A-Z]+", frequency)
        if unit and unit[0] in renamed:
            name = frequency.replace(unit[0], renamed[unit[0]], 1)
        return pd.tseries.frequencies.to_offset(name)

    def _aligned(self, offset: Any) -> Any:
        """Move a week, month, quarter or year so that it starts where the timestamps do."""
        offsets = pd.offsets
        if isinstance(offset, offsets.Week):
            return offsets.Week(offset.n, weekday=self.timestamps.min().weekday())

        months_in = {offsets.MonthBegin: 1, offsets.QuarterBegin: 3, offsets.YearBegin: 12}
        months_in |= {offsets.MonthEnd: 1, offsets.QuarterEnd: 3, offsets.YearEnd: 12}
        if type(offset) not in months_in:
            return offset
        months = offset.n * months_in[type(offset)]
        if self.timestamps.is_month_end.all():
            return offsets.MonthEnd(months)
        return offsets.MonthBegin(months)

    def periods(self) -> Any:
        """Give the number of each timestamp's period."""
        latest = self.timestamps + self.slack
        starts = pd.date_range(self.start, latest.max(), freq=self.offset)
        return np.asarray(starts.searchsorted(latest, side="right") - 1)

    def after(self, timestamp: Any, count: int) -> Any:
        """Give the timestamps of the periods that follow one."""
        starts_so_far = pd.date_range(self.start, timestamp + self.slack, freq=self.offset)
        current_start = starts_so_far[-1]
        later_starts = pd.date_range(current_start, periods=count + 1, freq=self.offset)[1:]
        time_into_period = timestamp - current_start
        return later_starts + time_into_period
