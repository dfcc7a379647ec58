"""The learning curve: how the score changes when the models are trained on fewer rows."""

import math
from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from foldwise.core.data.arrays import Array, Bools, Floats
from foldwise.core.experiment.experiment import Experiment
from foldwise.core.experiment.variants import MAIN, Variant
from foldwise.core.results.analyses.analysis import UNDEFINED, Outcome, RefittingAnalysis, Section
from foldwise_client.schemas.analyses import Curve, CurvePoint, LearningCurveResult
from foldwise_client.schemas.common import Reason
from foldwise_client.schemas.requests import LearningCurve

MOST_REPEATS = 3
# Keeps these draws apart from the others that follow from the seed.
RANDOM_STREAM = 2
TOO_FEW_POINTS = Reason(code="too_few_points", message="The two largest fractions must differ, and both have a score.")


class LearningCurveAnalysis(RefittingAnalysis[LearningCurve, LearningCurveResult]):
    """Each variant keeps one of the `fractions` of the training rows. Its number is that fraction's position."""

    name = "learning_curve"
    kind = "curve"
    options_type = LearningCurve
    answer_type = LearningCurveResult

    def split_counts(self, experiment: Experiment) -> dict[int, int]:
        splits = _repeats(experiment) * experiment.plan.folds
        # The main plan already has the scores with all rows.
        return {number: splits for number, fraction in enumerate(self.options(experiment).fractions) if fraction < 1}

    def variant(self, experiment: Experiment, number: int) -> Experiment:
        """Keep the test rows, and leave only some rows to train."""
        plan = experiment.plan
        fraction = self.options(experiment).fractions[number]
        is_kept = _kept_rows(experiment, fraction)

        # A row trains the folds in its range. Zeroing both ends empties the range.
        fold_ranges: Array = np.array([[0], [plan.folds]]) if plan.trains is None else plan.trains
        test_fold = plan.test_fold[: _repeats(experiment)]
        smaller_plan = replace(plan, test_fold=test_fold, trains=fold_ranges * is_kept)
        return replace(experiment, plan=smaller_plan)

    def answer(self, experiment: Experiment, outcome: Outcome) -> LearningCurveResult:
        fractions = self.options(experiment).fractions
        number_of = {fraction: number for number, fraction in enumerate(fractions)}
        splits = _repeats(experiment) * experiment.plan.folds

        points: dict[str, list[CurvePoint]] = {name: [] for name in outcome.fitted}
        for fraction, number in sorted(number_of.items()):
            plan = self.variant(experiment, number).plan
            train_size = float(plan.train_sizes.mean())
            variant = MAIN if fraction == 1 else Variant(self.kind, number)
            for name, position in outcome.fitted.items():
                scores = outcome.predictions.scores(position, variant)[:splits, 0]
                points[name].append(_point(fraction, train_size, scores))

        curves = [_curve(experiment, name, model_points) for name, model_points in points.items()]
        return LearningCurveResult(metric=experiment.primary.name, repeats=_repeats(experiment), models=curves)

    def section(self, answer: LearningCurveResult, leaders: Sequence[str]) -> Section:
        curves = {}
        for curve in answer.models:
            curves[curve.model] = [
                (point.train_size, point.mean, point.fold_sd or 0) for point in curve.points if point.mean is not None
            ]

        note = (
            "Each model was trained again on part of each fold's training rows. A curve that still improves at its "
            "right end would gain from more data. The bands are one spread."
        )
        return Section("Would more rows help?", note, header=["training rows"], curves=curves)


ANALYSIS = LearningCurveAnalysis()


def _repeats(experiment: Experiment) -> int:
    return min(MOST_REPEATS, experiment.first_repeats)


def _kept_rows(experiment: Experiment, fraction: float) -> Bools:
    """Choose a fraction of the rows, or of the groups. Smaller fractions are subsets of larger ones."""
    targets = experiment.targets
    rng = np.random.default_rng([experiment.request.cv.seed, RANDOM_STREAM])
    cluster_count = int(targets.clusters.max()) + 1
    draw_order = rng.permutation(cluster_count)[targets.clusters]
    is_kept: Bools = draw_order < fraction * cluster_count

    # Without groups, each class keeps the same fraction of its rows.
    if targets.task.predicts_classes and targets.group is None:
        for label in range(targets.classes):
            rows = np.flatnonzero(targets.y == label)
            rank_in_class = np.argsort(np.argsort(draw_order[rows]))
            is_kept[rows] = rank_in_class < fraction * len(rows)
    return is_kept


def _point(fraction: float, train_size: float, scores: Floats) -> CurvePoint:
    spread = float(scores.std())
    if not np.isfinite(spread):
        reasons = dict.fromkeys(("mean", "fold_sd"), UNDEFINED)
        return CurvePoint(fraction=fraction, train_size=train_size, reasons=reasons)
    return CurvePoint(fraction=fraction, train_size=train_size, mean=float(scores.mean()), fold_sd=spread)


def _curve(experiment: Experiment, name: str, points: list[CurvePoint]) -> Curve:
    cost = _missing_rows_cost(experiment, points)
    if cost is None:
        return Curve(model=name, points=points, reasons={"missing_rows_cost": TOO_FEW_POINTS})
    return Curve(model=name, points=points, missing_rows_cost=cost)


def _missing_rows_cost(experiment: Experiment, points: list[CurvePoint]) -> float | None:
    """Estimate what training on every row would gain, by extending the curve's last slope on a log scale."""
    if len(points) < 2:
        return None
    before, last = points[-2:]
    if before.mean is None or last.mean is None or before.train_size == last.train_size:
        return None

    metric = experiment.primary
    last_gain = metric.sign * (last.mean - before.mean)
    last_growth = last.train_size / before.train_size
    slope = last_gain / math.log(last_growth)

    growth_to_all_rows = experiment.targets.size / experiment.plan.train_sizes.mean()
    gain = slope * math.log(growth_to_all_rows)

    # The line may leave the metric's range, as by an accuracy above 1.
    extended_score = last.mean + metric.sign * gain
    possible_score = metric.range(experiment.targets.task).nearest(extended_score)
    if possible_score != extended_score:
        return metric.sign * (possible_score - last.mean)
    return gain
