"""The learning curve: what fewer training rows cost."""

import math
from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from foldwise.core.data.arrays import Array, Floats
from foldwise.core.experiment.experiment import Experiment
from foldwise.core.experiment.variants import MAIN, Variant
from foldwise.core.results.analyses.analysis import UNDEFINED, Outcome, RefittingAnalysis, Section
from foldwise_client.schemas.analyses import Curve, CurvePoint, LearningCurveResult
from foldwise_client.schemas.common import Reason
from foldwise_client.schemas.requests import LearningCurve

MOST_REPEATS = 3


class LearningCurveAnalysis(RefittingAnalysis[LearningCurve, LearningCurveResult]):
    name, kind, options_type, answer_type = "learning_curve", "curve", LearningCurve, LearningCurveResult

    def split_counts(self, experiment: Experiment) -> dict[int, int]:
        splits = _repeats(experiment) * experiment.plan.folds
        return {number: splits for number, share in enumerate(self.options(experiment).fractions) if share < 1}

    def variant(self, experiment: Experiment, number: int) -> Experiment:
        """The same test rows, with only some rows left to train. Smaller fractions are subsets of larger ones."""
        targets, plan, fraction = experiment.targets, experiment.plan, self.options(experiment).fractions[number]
        place = np.random.default_rng([experiment.request.cv.seed, 2]).permutation(int(targets.clusters.max()) + 1)
        kept = (place < fraction * len(place))[targets.clusters]
        for label in range(targets.classes if targets.group is None else 0):
            rows = np.flatnonzero(targets.y == label)
            kept[rows] = np.argsort(np.argsort(place[rows])) < fraction * len(rows)
        trains: Array = np.array([[0], [plan.folds]]) if plan.trains is None else plan.trains
        return replace(
            experiment, plan=replace(plan, test_fold=plan.test_fold[: _repeats(experiment)], trains=trains * kept)
        )

    def answer(self, experiment: Experiment, outcome: Outcome) -> LearningCurveResult:
        numbers = dict(sorted((share, number) for number, share in enumerate(self.options(experiment).fractions)))
        sizes = {share: float(self.variant(experiment, at).plan.train_sizes.mean()) for share, at in numbers.items()}
        splits, curves = _repeats(experiment) * experiment.plan.folds, []
        for name, position in outcome.fitted.items():
            variants = {share: MAIN if share == 1 else Variant(self.kind, at) for share, at in numbers.items()}
            scores = {share: outcome.predictions.scores(position, one)[:splits, 0] for share, one in variants.items()}
            curves.append(_curve(experiment, name, [_point(share, sizes[share], scores[share]) for share in numbers]))
        return LearningCurveResult(metric=experiment.primary.name, repeats=_repeats(experiment), models=curves)

    def section(self, answer: LearningCurveResult, leaders: Sequence[str]) -> Section:
        curves = {
            curve.model: [(one.train_size, one.mean, one.fold_sd or 0) for one in curve.points if one.mean is not None]
            for curve in answer.models
        }
        note = "Each model was trained again on part of each fold's training rows. A curve that still improves at its "
        note += "right end would gain from more data. The bands are one spread."
        return Section("Would more rows help?", note, ["training rows"], curves=curves)


def _repeats(experiment: Experiment) -> int:
    return min(MOST_REPEATS, experiment.first_repeats)


def _point(fraction: float, size: float, scores: Floats) -> CurvePoint:
    if np.isfinite(scores.std()):
        return CurvePoint(fraction=fraction, train_size=size, mean=float(scores.mean()), fold_sd=float(scores.std()))
    return CurvePoint(fraction=fraction, train_size=size, reasons=dict.fromkeys(("mean", "fold_sd"), UNDEFINED))


def _curve(experiment: Experiment, name: str, points: list[CurvePoint]) -> Curve:
    before, last = points[-2:] if len(points) > 1 else points * 2
    if before.mean is None or last.mean is None or before.train_size == last.train_size:
        reason = Reason(code="too_few_points", message="The two largest fractions must differ, and both have a score.")
        return Curve(model=name, points=points, reasons={"missing_rows_cost": reason})
    slope = experiment.primary.sign * (last.mean - before.mean) / math.log(last.train_size / before.train_size)
    cost = slope * math.log(experiment.targets.size / experiment.plan.train_sizes.mean())
    return Curve(model=name, points=points, missing_rows_cost=cost)


ANALYSIS = LearningCurveAnalysis()
