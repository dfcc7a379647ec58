"""Every metric that a request may name."""

import re
from dataclasses import replace

from foldwise.core.scoring.classification_metrics import CLASSIFICATION_METRICS
from foldwise.core.scoring.concentration_metrics import CONCENTRATION_METRICS
from foldwise.core.scoring.item_metrics import ITEM_METRICS
from foldwise.core.scoring.metric import Metric
from foldwise.core.scoring.regression_metrics import REGRESSION_METRICS

NAME_WITH_ARGUMENT = re.compile(r"(?P<name>\w+)\((?P<argument>\w+)=(?P<value>[-+.\de]{1,20})\)")


class MetricCatalog(dict[str, Metric]):
    """The metrics by name. A spelling with an argument, such as `pinball(quantile=0.9)`, is found but not listed."""

    def __missing__(self, spelling: str) -> Metric:
        metric = self._with_argument(spelling)
        if metric is None:
            raise KeyError(spelling)
        return metric

    def __contains__(self, spelling: object) -> bool:
        return super().__contains__(spelling) or self._with_argument(str(spelling)) is not None

    def _with_argument(self, spelling: str) -> Metric | None:
        """Make the metric that the spelling stands for. Return None if its name, argument or value is not allowed."""
        match = NAME_WITH_ARGUMENT.fullmatch(spelling.replace(" ", ""))
        if match is None:
            return None

        metric = self.get(match["name"])
        argument = match["argument"]
        if metric is None or argument not in metric.arguments:
            return None

        value = _parse_number(match["value"])
        if value is None or not metric.arguments[argument].test(value):
            return None
        return replace(metric.with_arguments({argument: value}), name=spelling)


def _parse_number(text: str) -> float | None:
    if text.isdigit():
        return int(text)
    try:
        return float(text)
    except ValueError:
        return None


BUILT_IN = [*CLASSIFICATION_METRICS, *REGRESSION_METRICS, *CONCENTRATION_METRICS, *ITEM_METRICS]
METRICS = MetricCatalog({metric.name: metric for metric in BUILT_IN})
