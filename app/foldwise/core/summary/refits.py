"""The analyses that rest on extra rounds of fits: the learning curve and the permutation test."""

import math

import numpy as np

from foldwise.core.rounds import MAIN, Round
from foldwise.core.splitting.studies import build_round, curve_repeats, first_repeats
from foldwise.core.summary.record import Record
from foldwise.schemas.analyses import Curve, CurvePoint, LearningCurveResult, PermutationResult, Permutations
from foldwise.schemas.common import Reason

UNDEFINED = Reason(code="undefined_folds", message="The metric is undefined, or a fit failed, on some of these folds.")


def learning_curve(record: Record, positions: list[int], fractions: list[float]) -> LearningCurveResult:
    setup = record.setup
    repeats = curve_repeats(setup.request, setup.plan)
    splits = repeats * setup.plan.folds
    rounds = {share: MAIN if share == 1 else Round("curve", number) for number, share in enumerate(fractions)}
    sizes = {
        share: float(build_round(which, setup.request, setup.sample, setup.plan)[1].train_sizes[:splits].mean())
        for share, which in rounds.items()
    }
    curves = []
    for position in positions:
        points = []
        for share in sorted(rounds):
            scores = record.scores(position, rounds[share])[:splits, 0]
            point = CurvePoint(fraction=share, train_size=sizes[share])
            if np.isfinite(scores.std()):
                point.mean, point.fold_sd = float(scores.mean()), float(scores.std())
            else:
                point.reasons = dict.fromkeys(("mean", "fold_sd"), UNDEFINED)
            points.append(point)
        curves.append(_curve(record, position, points))
    return LearningCurveResult(metric=setup.primary.name, repeats=repeats, models=curves)


def _curve(record: Record, position: int, points: list[CurvePoint]) -> Curve:
    setup = record.setup
    curve = Curve(model=setup.request.models[position].name, points=points)
    before, last = points[-2:] if len(points) > 1 else points * 2
    if before.mean is None or last.mean is None or before.train_size == last.train_size:
        reason = Reason(code="too_few_points", message="The two largest fractions must differ, and both have a score.")
        curve.reasons = {"missing_rows_cost": reason}
    else:
        slope = setup.primary.sign * (last.mean - before.mean) / math.log(last.train_size / before.train_size)
        curve.missing_rows_cost = slope * math.log(setup.sample.size / setup.plan.train_sizes.mean())
    return curve


def permutation_test(record: Record, positions: list[int], permutations: int) -> PermutationResult:
    setup = record.setup
    splits = first_repeats(setup.request, setup.plan) * setup.plan.folds
    models = []
    for position in positions:
        found = Permutations(model=setup.request.models[position].name)
        observed = record.scores(position, MAIN)[:splits, 0].mean()
        permuted = np.array(
            [record.scores(position, Round("permutation", one))[:, 0].mean() for one in range(permutations)]
        )
        if np.isfinite([observed, *permuted]).all():
            as_good = setup.primary.sign * (permuted - observed) >= -1e-12 * abs(observed)
            found.observed, found.permuted_mean = float(observed), float(permuted.mean())
            found.p_value = (1 + int(as_good.sum())) / (permutations + 1)
        else:
            found.reasons = dict.fromkeys(("observed", "permuted_mean", "p_value"), UNDEFINED)
        models.append(found)
    return PermutationResult(metric=setup.primary.name, permutations=permutations, models=models)
