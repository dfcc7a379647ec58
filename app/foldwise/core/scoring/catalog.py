"""Every metric that a request may name."""

import re
from collections.abc import Iterator, Mapping
from dataclasses import replace

from foldwise.core.scoring.classification_metrics import CLASSIFICATION_METRICS
from foldwise.core.scoring.concentration_metrics import CONCENTRATION_METRICS
from foldwise.core.scoring.interval_metrics import INTERVAL_METRICS
from foldwise.core.scoring.item_metrics import ITEM_METRICS
from foldwise.core.scoring.metric import Metric
from foldwise.core.scoring.plugins import missing_plugin, plugin_metrics
from foldwise.core.scoring.regression_metrics import REGRESSION_METRICS
from foldwise.core.scoring.survival_metrics import SURVIVAL_METRICS

NAME_WITH_ARGUMENT = re.compile(r"(?P<name>\w+)\((?P<argument>\w+)=(?P<value>[-+.\de]{1,20})\)")


class MetricCatalog(Mapping[str, Metric]):
    """The metrics by name: the built-in ones, and then those of the operator's plug-ins.

    A spelling with an argument, such as `pinball(quantile=0.9)`, is found but not listed.
    """

    def __init__(self, built_in: list[Metric]) -> None:
        self._built_in = {metric.name: metric for metric in built_in}

    def __getitem__(self, spelling: str) -> Metric:
        """Look up a name that was accepted once. If its plug-in has gone since, the metric has no scores."""
        return self._find(spelling) or missing_plugin(spelling)

    def __contains__(self, spelling: object) -> bool:
        return self._find(str(spelling)) is not None

    def __iter__(self) -> Iterator[str]:
        return iter(self._built_in | plugin_metrics().metrics)

    def __len__(self) -> int:
        return len(list(iter(self)))

    def _find(self, spelling: str) -> Metric | None:
        if spelling in self._built_in:
            return self._built_in[spelling]
        return self._with_argument(spelling) or plugin_metrics().metrics.get(spelling)

    def _with_argument(self, spelling: str) -> Metric | None:
        """Make the metric that the spelling stands for. Return None if its name, argument or value is not allowed."""
        match = NAME_WITH_ARGUMENT.fullmatch(spelling.replace(" ", ""))
        if match is None:
            return None

        metric = self._built_in.get(match["name"])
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


BUILT_IN = [
    *CLASSIFICATION_METRICS,
    *REGRESSION_METRICS,
    *INTERVAL_METRICS,
    *CONCENTRATION_METRICS,
    *ITEM_METRICS,
    *SURVIVAL_METRICS,
]
METRICS = MetricCatalog(BUILT_IN)
