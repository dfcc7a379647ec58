"""Resolves `tune.scoring`: the scikit-learn scorer of a caller's own search.

The search keeps its scorer wherever scikit-learn could run it. Where it could not, as with `recall` on the labels yes
and no, the service's metric of that name takes its place.
"""

import warnings

import numpy as np
from sklearn.base import ClassifierMixin, RegressorMixin

from foldwise.core.data.request import ResolvedModel
from foldwise.core.fitting.model_target import ModelTarget
from foldwise.core.fitting.scorers import METRIC_FUNCTIONS, OF_LABEL_ONE, LibraryScorer, recorded
from foldwise.core.models.candidates import model_at, search_points
from foldwise.core.models.libraries.catalog import estimators
from foldwise.core.models.pipelines import read_node
from foldwise.core.models.steps import flattened
from foldwise.core.models.target_form import uploaded_labels
from foldwise.core.planning.resolve.context import ModelContext
from foldwise.core.scoring.catalog import METRICS
from foldwise.core.scoring.metric import Metric
from foldwise.core.tasks.outputs import Outputs
from foldwise.core.tasks.targets import Targets
from foldwise_client.errors import Invalid, quoted, suggest, unknown
from foldwise_client.schemas.common import UNSTORABLE
from foldwise_client.schemas.requests import ESTIMATORS_SCORE, Scorer
from foldwise_client.searches import SCORERS

# What the `score` method of nearly every estimator computes.
USUAL_SCORES = {ClassifierMixin.score: "accuracy", RegressorMixin.score: "r2"}


def resolve_scoring(model: ResolvedModel, context: ModelContext) -> None:
    """Settle the search's `scoring`, and set its `metric` to the service's metric of the same meaning, if any."""
    tune = model.tune
    if tune is None or tune.scoring is None:
        return

    from sklearn.metrics import get_scorer_names

    field = f"{context.field}.tune.scoring"
    if context.targets.task.predicts_survival:
        message = "No scorer of scikit-learn can score a censored duration."
        remedy = "Leave out tune.scoring. The search then chooses by tune.metric, or else by the primary metric."
        raise Invalid("metric_not_suited", message, remedy=remedy, field=field)
    if tune.scoring == ESTIMATORS_SCORE:
        tune.scoring = _usual_score(model, context) or ESTIMATORS_SCORE
    if isinstance(tune.scoring, Scorer) and tune.scoring.function not in METRIC_FUNCTIONS:
        raise unknown("function", tune.scoring.function, METRIC_FUNCTIONS, field=f"{field}.function")

    metric = _metric_named(tune.scoring, context.targets)
    error = _why_library_refuses(tune.scoring, context.targets)
    # Only the service's metrics can be scored at a threshold that the service chooses.
    needs_our_metric = metric is not None and metric.needs == "prediction" and model.threshold_metric is not None
    if error is None and not needs_our_metric:
        tune.metric = metric.name if metric and _means_the_same(tune.scoring, context.targets) else None
    elif metric is not None:
        tune.metric = metric.name
        tune.scoring = None
    elif isinstance(tune.scoring, str) and tune.scoring not in get_scorer_names():
        remedy = suggest(tune.scoring, get_scorer_names(), listed_in="scikit-learn's get_scorer_names()")
        raise Invalid("unknown_metric", f"There is no scorer {quoted(tune.scoring)}.", remedy=remedy, field=field)
    else:
        message = f"The search's scorer cannot score this target. {error}"
        raise Invalid("metric_not_suited", message, remedy="Choose another scorer.", field=field)


def _usual_score(model: ResolvedModel, context: ModelContext) -> str | None:
    """Name the scorer that every candidate's own `score` method amounts to, if there is one."""
    if model.pipeline is None:
        return USUAL_SCORES.get(getattr(estimators()[str(model.estimator)].cls, "score", None))

    scorers = set()
    for point in search_points(model, context.cv.seed):
        last_step = flattened(read_node(model_at(model, point).pipeline, "pipeline"))[-1]
        scorers.add(USUAL_SCORES.get(getattr(last_step.cls.load(), "score", None)))
    return scorers.pop() if len(scorers) == 1 else None


def _metric_named(scoring: str | Scorer, targets: Targets) -> Metric | None:
    if not isinstance(scoring, str):
        return None
    name = scoring.removeprefix("neg_")
    name = SCORERS.get(name, name)
    if name in METRICS and targets.task.kind in METRICS[name].kinds:
        return METRICS[name]
    return None


def _means_the_same(scoring: str | Scorer, targets: Targets) -> bool:
    return scoring not in OF_LABEL_ONE or uploaded_labels(targets)[targets.positive] == 1


def _why_library_refuses(scoring: str | Scorer, targets: Targets) -> str | None:
    """Try the scorer on perfect predictions for a few rows of each class. Give its error, or None if it works."""
    if scoring == ESTIMATORS_SCORE:
        return None

    _, first_rows = np.unique(targets.y, return_index=True)
    if targets.task.predicts_classes:
        rows = np.tile(first_rows, 2)
        y = targets.y[rows]
        score = y - 0.5 if targets.task.is_binary else None
        outputs = Outputs(y, probability=np.eye(targets.classes)[y], score=score)
    else:
        # The lowest and highest values. The predictions are positive, as a deviance needs.
        rows = first_rows[[0, -1]]
        outputs = Outputs(np.ones(2))

    model = recorded(targets, outputs, np.arange(targets.classes))
    weight = None if targets.weight is None else np.ones(len(rows))
    try:
        with warnings.catch_warnings(action="ignore"):
            LibraryScorer(scoring)(model, rows, ModelTarget.as_uploaded(targets, rows), weight)
    except Exception as error:
        return UNSTORABLE.sub("", str(error))[:500]
    return None
