"""Categories that default preprocessing reads as numbers: ordered ones by their rank, and periods as dates."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from foldwise.core.data.periods import PERIOD_FORMATS
from foldwise_client.schemas.requests import Preprocessing


@dataclass(frozen=True)
class Recoding:
    """How one categorical column becomes a number. It has either an `order` or a `period_format`."""

    column: str
    order: tuple[str, ...] = ()
    """Its levels, from lowest to highest."""
    period_format: str | None = None
    """A name in PERIOD_FORMATS."""

    def numbers_of(self, levels: Sequence[str]) -> list[float]:
        """Give each level its rank, or its first day since 1970. A level that has neither is missing."""
        if self.period_format is not None:
            period_format = PERIOD_FORMATS[self.period_format]
            return [float(period_format.first_day(level)) for level in levels]

        ranks = {level: float(rank) for rank, level in enumerate(self.order)}
        return [ranks.get(level, np.nan) for level in levels]


def recodings_of(preprocessing: Preprocessing, features: Sequence[str]) -> tuple[Recoding, ...]:
    """List the recodings of these features, in their order."""
    orders = preprocessing.order or {}
    periods = preprocessing.periods or {}
    recodings = []
    for name in features:
        if name in periods and preprocessing.dates == "parts":
            recodings.append(Recoding(name, period_format=periods[name]))
        elif name in orders:
            recodings.append(Recoding(name, order=tuple(orders[name])))
    return tuple(recodings)
