"""Makes metrics of the scorers that an operator's packages register. One that is broken harms no other."""

import logging
import re
import warnings
from dataclasses import dataclass, field
from functools import cache
from importlib.metadata import EntryPoint, entry_points
from typing import Any

import numpy as np
from sklearn.exceptions import UndefinedMetricWarning

from foldwise.core.data.arrays import Array, Floats
from foldwise.core.scoring.metric import Metric, Response, Undefined
from foldwise.core.scoring.predicted_rows import PredictedRows
from foldwise.core.scoring.ranges import ANY_NUMBER
from foldwise.core.scoring.replay import score_replayed
from foldwise.core.tasks.outputs import Outputs
from foldwise.core.tasks.task import TargetKind

ENTRY_POINTS = "foldwise.metrics"
# A name goes into messages and into the script's source.
NAME = re.compile(r"[A-Za-z]\w{0,99}", re.ASCII)

TRIAL_ROWS = 60
TRIAL_LABELS: dict[TargetKind, list[str] | None] = {
    "binary": ["0", "1"],
    "multiclass": ["0", "1", "2"],
    "regression": None,
}
# From the least that a model can give to the most.
RESPONSES: tuple[Response, ...] = ("prediction", "ranking", "probability")

SCORER_FAILED = Undefined(
    "plugin_failed", "This metric's plug-in gave no score for these rows. The operator's log has any error."
)
NOT_INSTALLED = Undefined("plugin_missing", "This metric's plug-in is not installed on every worker.")

logger = logging.getLogger(__name__)


@dataclass
class PluginMetrics:
    metrics: dict[str, Metric] = field(default_factory=dict)
    broken: set[str] = field(default_factory=set)
    """The names of those that were left out. The log says why."""


@cache
def plugin_metrics() -> PluginMetrics:
    loaded = PluginMetrics()
    for entry_point in entry_points(group=ENTRY_POINTS):
        try:
            loaded.metrics[entry_point.name] = _metric_of(entry_point)
        except (Exception, SystemExit):
            logger.warning("The metric plug-in %s is left out.", entry_point.name, exc_info=True)
            loaded.broken.add(entry_point.name)
    return loaded


def missing_plugin(name: str) -> Metric:
    """Stand in for a metric that a stored evaluation names, and whose plug-in is gone."""
    return Metric(
        name=name,
        description="",
        kinds=(),
        compute=lambda rows: np.full(rows.parts, np.nan),
        formula_template="np.nan",
        has_direction=False,
        possible_scores=ANY_NUMBER,
        undefined=NOT_INSTALLED,
    )


def _metric_of(entry_point: EntryPoint) -> Metric:
    """Load a scorer, and find out by trial which targets it suits and what it needs of a model."""
    name = entry_point.name
    if not NAME.fullmatch(name):
        raise ValueError("A metric's name is made of letters, digits and underscores.")

    scorer = entry_point.load()
    needs_by_kind = _needs_by_kind(scorer)
    needs = max(needs_by_kind.values(), key=RESPONSES.index)
    kind = next(iter(needs_by_kind))
    takes_weights = _error_in_trial(scorer, kind, needs, weight=np.ones(TRIAL_ROWS)) is None

    package = entry_point.dist
    return Metric(
        name=name,
        description="Added by this service's operator.",
        kinds=tuple(needs_by_kind),
        compute=_ScorerByPart(name, scorer, takes_weights),
        formula_template=f'by_plugin("{name}", y, out, w)',
        needs=needs,
        takes_weights=takes_weights,
        uses_positive_label=True,
        higher_is_better=getattr(scorer, "_sign", 1) > 0,
        possible_scores=ANY_NUMBER,
        undefined=SCORER_FAILED,
        plugin=entry_point.value if package is None else f"{entry_point.value} {package.version}",
    )


def _needs_by_kind(scorer: Any) -> dict[TargetKind, Response]:
    """Find the least with which the scorer works, on each kind of target. Raise if it works on none."""
    needs_by_kind = {}
    errors = []
    for kind in TRIAL_LABELS:
        for response in RESPONSES:
            error = _error_in_trial(scorer, kind, response)
            if error is None:
                needs_by_kind[kind] = response
                break
            errors.append(error)

    if not needs_by_kind:
        causes = "; ".join(dict.fromkeys(map(repr, errors)))
        raise TypeError(f"It cannot be called as scorer(model, X, y), without features, on any target: {causes}")
    return needs_by_kind


def _error_in_trial(
    scorer: Any, kind: TargetKind, response: Response, weight: Floats | None = None
) -> Exception | None:
    """Score made-up predictions of a model that gives no more than this response."""
    labels = TRIAL_LABELS[kind]
    rng = np.random.default_rng(0)
    y: Array
    if labels is not None:
        y = np.arange(TRIAL_ROWS) % len(labels)
        probability = rng.dirichlet(np.ones(len(labels)), TRIAL_ROWS)
        outputs = Outputs(
            probability.argmax(axis=1),
            probability=probability if response == "probability" else None,
            score=probability[:, 1] if response == "ranking" and len(labels) == 2 else None,
        )
    else:
        y = rng.uniform(1, 2, TRIAL_ROWS)
        outputs = Outputs(rng.uniform(1, 2, TRIAL_ROWS))

    try:
        with warnings.catch_warnings(action="ignore"):
            score_replayed(scorer, y, outputs, weight, labels, positive=1)
    except Exception as error:
        return error
    return None


@dataclass
class _ScorerByPart:
    """The `compute` of a plug-in's metric. A part on which the scorer fails has no score."""

    name: str
    scorer: Any
    takes_weights: bool
    has_logged: bool = False

    def __call__(self, rows: PredictedRows) -> Floats:
        weighted_rows = np.flatnonzero(rows.weights > 0)
        part = rows.part[weighted_rows]
        by_part = weighted_rows[np.argsort(part, kind="stable")]
        part_sizes = np.bincount(part, minlength=rows.parts)
        ends = np.cumsum(part_sizes)

        scores = []
        with warnings.catch_warnings(action="ignore"):
            # With this warning scikit-learn gives a stand-in, such as 0.
            warnings.simplefilter("error", UndefinedMetricWarning)
            for rows_of_part in np.split(by_part, ends[:-1]):
                if rows_of_part.size:
                    scores.append(self._score(rows.take(rows_of_part)))
                else:
                    scores.append(np.nan)
        return np.array(scores)

    def _score(self, rows: PredictedRows) -> float:
        weight = rows.weight
        if weight is not None and not self.takes_weights:
            # A request with weights is refused. These count rows, as those of a bootstrap or a confusion matrix do.
            if not np.array_equal(weight, np.round(weight)):
                return np.nan
            positions = np.arange(len(weight))
            copies = weight.astype(int)
            rows = rows.take(np.repeat(positions, copies))
            weight = None

        labels = rows.task.labels if rows.task.predicts_classes else None
        try:
            return score_replayed(self.scorer, rows.truth, rows.outputs, weight, labels, rows.positive)
        except UndefinedMetricWarning:
            return np.nan
        except (Exception, SystemExit):
            if not self.has_logged:
                logger.warning("The metric plug-in %s raised an error.", self.name, exc_info=True)
                self.has_logged = True
            return np.nan
