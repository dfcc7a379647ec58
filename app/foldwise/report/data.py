"""What an evaluation's report is drawn from, and which of its models and comparisons the report shows."""

import math
from dataclasses import dataclass
from functools import cached_property

from foldwise.core.data.arrays import Array, Bools, Floats
from foldwise.core.data.request import ResolvedRequest
from foldwise.core.data.row_data import RowData
from foldwise.core.results.forecast_sample import ForecastSample
from foldwise.core.scoring.catalog import METRICS
from foldwise.core.scoring.predicted_rows import PredictedRows
from foldwise.core.tasks.catalog import stored_task
from foldwise.core.tasks.outputs import Outputs
from foldwise.core.tasks.task import Picture, Task
from foldwise.report.colours import CLASS_COLOURS, Legend, model_colours
from foldwise_client.decision import Decision, decision_of
from foldwise_client.digits import Digits
from foldwise_client.schemas.comparisons import Comparison
from foldwise_client.schemas.datasets import Dataset
from foldwise_client.schemas.evaluations import Evaluation, Fold
from foldwise_client.schemas.results import ModelResult, Score

# Pictures show this many models, unless the full report is asked for.
MOST_MODELS = 12
# More pairs than this are too many to draw, so only those with the leader are drawn.
MOST_PAIRS = 10
# More lines than this in one picture cannot be followed.
MOST_LINES = 6


@dataclass(frozen=True)
class PredictionSample:
    """A random draw of the first repeat's out-of-fold predictions, with the same rows for every model."""

    truth: Array
    weight: Floats | None
    cost_values: Floats | None
    drawn_from: int
    """How many predictions the first repeat has in all."""
    outputs: dict[str, Outputs]
    """Each model's predictions, by its name."""
    event: Bools | None = None
    forecast: ForecastSample | None = None

    def predicted_by(self, name: str, task: Task) -> PredictedRows:
        """Pair the rows with one model's predictions, to be scored as a whole."""
        row_data = RowData(y=self.truth, weight=self.weight, cost_values=self.cost_values, event=self.event)
        return PredictedRows.in_one_part(task, row_data, self.outputs[name])


@dataclass(frozen=True)
class ReportData:
    """An evaluation, with what its report needs besides. None of it grows with the number of rows."""

    evaluation: Evaluation
    dataset: Dataset
    folds: dict[str, list[Fold]]
    """The first `most_folds` folds of each model that is drawn."""
    most_folds: int
    prediction_sample: PredictionSample | None
    """None if no model has been scored, or if the predictions are gone."""
    full: bool
    """Whether to show every model and pair, however many there are."""

    @cached_property
    def request(self) -> ResolvedRequest:
        return ResolvedRequest.model_validate(self.evaluation.request)

    @cached_property
    def task(self) -> Task:
        return stored_task(self.request, self.evaluation.plan.labels)

    @property
    def metric(self) -> str:
        """The name of the primary metric."""
        return self.request.metrics[0]

    @property
    def pictures(self) -> list[Picture]:
        """The pictures of predictions: first those of the metrics that were asked for, and then the task's."""
        metrics = [METRICS[name] for name in self.request.metrics]
        of_metrics = [metric.picture for metric in metrics if metric.picture]
        return list(dict.fromkeys([*of_metrics, *self.task.pictures]))

    def arguments_behind(self, picture: Picture) -> list[float]:
        """List the arguments of the metrics that have this picture, such as the thresholds of `net_benefit`."""
        arguments: list[float] = []
        for name in self.request.metrics:
            if METRICS[name].picture == picture:
                arguments.extend(METRICS[name].argument_values.values())
        return arguments

    # Models

    @cached_property
    def ranked_models(self) -> list[ModelResult]:
        return ranked_models_of(self.evaluation)

    @cached_property
    def drawn_models(self) -> list[ModelResult]:
        return drawn_models_of(self.evaluation, full=self.full)

    @cached_property
    def listed_models(self) -> list[ModelResult]:
        """The models in the ranking's table: those that are drawn, and every other that could be best."""
        contenders = [model for model in self.ranked_models if model.could_be_best]
        count = max(len(self.drawn_models), len(contenders))
        return self.ranked_models[:count]

    @cached_property
    def dropped_models(self) -> list[ModelResult]:
        """The models that a race dropped: first those that lasted longest, and of those the nearest to the leader."""
        models = self.evaluation.result.models if self.evaluation.result else []
        dropped = [model for model in models if model.dropped_after]
        dropped.sort(key=lambda model: model.lost_to.by if model.lost_to else math.inf)
        return sorted(dropped, key=lambda model: model.dropped_after or 0, reverse=True)

    @cached_property
    def scores(self) -> dict[str, Score]:
        """Each drawn model's score on the primary metric, if it has a mean."""
        scores = {model.name: model.scores[self.metric] for model in self.drawn_models}
        return {name: score for name, score in scores.items() if score.mean is not None}

    # The decision

    @cached_property
    def decision(self) -> Decision | None:
        return decision_of(self.evaluation)

    # Comparisons

    @property
    def comparisons(self) -> list[Comparison]:
        """The comparisons that could be made. A dropped model has none, and its loss is shown with the race."""
        result = self.evaluation.result
        pairs = result.comparisons if result else []
        dropped = {model.name for model in self.dropped_models}
        return [pair for pair in pairs if dropped.isdisjoint([pair.a, pair.b])]

    @property
    def pairs_allowed_for(self) -> int:
        """The number of comparisons that the verdicts allow for. A leader was picked by looking at every pair."""
        picks_pairs = self.evaluation.is_one_test_set or self.request.cv.race
        if picks_pairs and self.request.compare.baseline is None:
            scored = len(self.ranked_models) + len(self.dropped_models)
            return math.comb(scored, 2)
        return len(self.evaluation.result.comparisons) if self.evaluation.result else 0

    @cached_property
    def drawn_pairs(self) -> list[Comparison]:
        """The comparisons to draw, in rank order. Among many, they are those with the leader or the baseline."""
        baseline = self.request.compare.baseline
        places = {}
        for place, model in enumerate(self.ranked_models):
            # A baseline is often last, and without it there would be no pair to draw.
            if place < len(self.drawn_models) or model.name == baseline:
                places[model.name] = place

        pairs = [pair for pair in self.comparisons if pair.a in places and pair.b in places]
        pairs.sort(key=lambda pair: sorted([places[pair.a], places[pair.b]]))
        if baseline is None and len(pairs) > MOST_PAIRS:
            return self._with_the_leader(pairs)
        return pairs

    @cached_property
    def listed_pairs(self) -> list[Comparison]:
        """The comparisons in the table of pairs. Among many models and no baseline, they are the leader's."""
        has_baseline = self.request.compare.baseline is not None
        if self.full or has_baseline or len(self.request.models) <= MOST_MODELS:
            return self.comparisons
        return self._with_the_leader(self.comparisons)

    def _with_the_leader(self, pairs: list[Comparison]) -> list[Comparison]:
        leader = self.ranked_models[0].name
        return [pair for pair in pairs if leader in (pair.a, pair.b)]

    # Colours

    @cached_property
    def colours(self) -> Legend:
        """Each ranked model's colour, best first."""
        return model_colours([model.name for model in self.ranked_models])

    def leaders(self, count: int = MOST_LINES) -> Legend:
        """Give the best few models, with their colours. A drawn model that is to be shipped is always among them."""
        names = list(self.colours)[:count]
        shipped = self.decision.model if self.decision else None
        if shipped in self.scores and shipped not in names:
            names[-1] = shipped
        return {name: self.colours[name] for name in names}

    @property
    def folds_of_leader(self) -> list[Fold]:
        """The best model's folds. They hold the same rows as every other model's."""
        if not self.drawn_models:
            return []
        return self.folds[self.drawn_models[0].name]

    @cached_property
    def class_colours(self) -> Legend:
        """The colours of the largest classes, with the positive label first."""
        sizes = dict.fromkeys(self.task.labels, 0.0)
        for fold in self.folds_of_leader:
            shares = fold.class_shares or {}
            for label in sizes:
                sizes[label] += shares.get(label, 0)

        labels = sorted(sizes, key=lambda label: (label != self.request.positive_label, -sizes[label]))
        return dict(zip(labels, CLASS_COLOURS, strict=False))

    # Precision: numbers that are read together share one.

    @cached_property
    def digits(self) -> dict[str, Digits]:
        """How to show each metric's scores."""
        digits = {}
        for metric in self.request.metrics:
            scores = [model.scores[metric] for model in self.ranked_models]
            digits[metric] = Digits.of_scores(scores)
        return digits

    @cached_property
    def difference_digits(self) -> Digits:
        """How to show the differences between models, and their intervals."""
        values = []
        for pair in self.comparisons:
            values.append(pair.difference)
            values.extend(pair.interval or [])
        return Digits.of(values, noise=math.inf)

    @cached_property
    def resolution_digits(self) -> Digits:
        """How to show the drawn models' resolutions."""
        values = []
        for score in self.scores.values():
            values.append(score.resolution_single_run)
            values.append(score.resolution_this_run)
        return Digits.of(values, noise=math.inf, digits=2)


def ranked_models_of(evaluation: Evaluation) -> list[ModelResult]:
    """List the models that were scored to the end: first those that could be best, and otherwise by rank."""
    if evaluation.result is None:
        return []
    models = [model for model in evaluation.result.models if model.scores and not model.dropped_after]
    unranked = len(models) + 1
    return sorted(models, key=lambda model: (not model.could_be_best, model.rank or unranked))


def drawn_models_of(evaluation: Evaluation, *, full: bool) -> list[ModelResult]:
    """List the models that the pictures show."""
    models = ranked_models_of(evaluation)
    return models if full else models[:MOST_MODELS]
