"""The rounds of fitting that a request needs: its own plan, and extra ones for strict tests and analyses.

An extra round follows from the seed and its number, so only its scores are stored.
"""

from dataclasses import replace
from itertools import islice

import numpy as np

from foldwise.core.arrays import Ints
from foldwise.core.rounds import Round
from foldwise.core.sample import Sample
from foldwise.core.splitting.checks import check_plan
from foldwise.core.splitting.plan import UNTESTED, Plan
from foldwise.core.splitting.schemes import SCHEMES
from foldwise.schemas.filled import FilledCV, FilledRequest

HALVINGS = 10
HALVED_TESTS = ("half_sample_t", "conservative_z")
CURVE_REPEATS = 3


def extra_rounds(request: FilledRequest, plan: Plan) -> dict[Round, int]:
    """Each extra round, with its number of splits."""
    rounds: dict[Round, int] = {}
    if request.compare.test in HALVED_TESTS:
        size = _half_repeats(request.cv) * plan.folds
        rounds |= {Round("halves", number): size for number in range(2 * HALVINGS)}
    if curve := request.analyses.learning_curve:
        size = curve_repeats(request, plan) * plan.folds
        rounds |= {Round("curve", number): size for number, share in enumerate(curve.fractions) if share < 1}
    if test := request.analyses.permutation_test:
        size = first_repeats(request, plan) * plan.folds
        rounds |= {Round("permutation", number): size for number in range(test.permutations)}
    return rounds


def first_repeats(request: FilledRequest, plan: Plan) -> int:
    """The repeats that the plan had before `cv.until` added any."""
    return min(request.cv.repeats, plan.repeats)


def curve_repeats(request: FilledRequest, plan: Plan) -> int:
    return min(CURVE_REPEATS, first_repeats(request, plan))


def build_round(which: Round, request: FilledRequest, sample: Sample, plan: Plan) -> tuple[Sample, Plan]:
    if which.study == "halves":
        return sample, half_plan(sample, request.cv, which.number)
    if which.study == "curve":
        assert request.analyses.learning_curve is not None
        fraction = request.analyses.learning_curve.fractions[which.number]
        shortened = replace(plan, test_fold=plan.test_fold[: curve_repeats(request, plan)])
        return sample, _thinned(sample, shortened, fraction, request.cv.seed)
    if which.study == "permutation":
        permuted = _permuted(sample, np.random.default_rng([request.cv.seed, 3, which.number]))
        return permuted, _draw(permuted, request.cv, first_repeats(request, plan))
    return sample, plan


def half_plan(sample: Sample, cv: FilledCV, number: int) -> Plan:
    """The scheme run inside one half of the table. Numbers 2j and 2j + 1 are the two halves of one random cut."""
    halving, side = divmod(number, 2)
    rng = np.random.default_rng([cv.seed, 1, halving])
    clusters = sample.clusters
    chosen = np.flatnonzero((rng.permutation(int(clusters.max()) + 1) % 2 == side)[clusters])
    half = sample.take(chosen)
    inside = _draw(half, cv.model_copy(update={"seed": int(rng.integers(2**32))}), _half_repeats(cv))
    test_fold = np.full((inside.repeats, sample.size), UNTESTED, dtype=inside.test_fold.dtype)
    test_fold[:, chosen] = inside.test_fold
    trains = np.zeros((2, sample.size), dtype=np.int32)
    trains[1, chosen] = inside.folds
    return Plan(test_fold, inside.folds, trains)


def check_rounds(request: FilledRequest, sample: Sample, plan: Plan) -> None:
    for which in extra_rounds(request, plan):
        if which.study != "permutation":
            check_plan(build_round(which, request, sample, plan)[1], replace(sample, group=None))


def _half_repeats(cv: FilledCV) -> int:
    return cv.repeats if cv.scheme == "holdout" else 1


def _draw(sample: Sample, cv: FilledCV, repeats: int) -> Plan:
    drawn = SCHEMES[cv.scheme].draw(sample, cv)
    return drawn if isinstance(drawn, Plan) else Plan.of(list(islice(drawn, repeats)), cv.folds)


def _thinned(sample: Sample, plan: Plan, fraction: float, seed: int) -> Plan:
    """The same test rows, with only some rows left to train. Smaller fractions are subsets of larger ones."""
    clusters = sample.clusters
    place = np.random.default_rng([seed, 2]).permutation(int(clusters.max()) + 1)
    kept = (place < fraction * len(place))[clusters]
    if sample.classes and sample.group is None:
        for label in range(sample.classes):
            rows = np.flatnonzero(sample.target == label)
            kept[rows] = np.argsort(np.argsort(place[rows])) < fraction * len(rows)
    trains: Ints = np.array([[0], [plan.folds]]) if plan.trains is None else plan.trains
    return replace(plan, trains=trains * kept)


def _permuted(sample: Sample, rng: np.random.Generator) -> Sample:
    """Targets move within groups; or between whole groups, where each group has just one target."""
    if sample.group is None:
        return replace(sample, target=rng.permutation(sample.target))
    per_group = np.empty(int(sample.group.max()) + 1, dtype=sample.target.dtype)
    per_group[sample.group] = sample.target
    if np.array_equal(per_group[sample.group], sample.target):
        return replace(sample, target=rng.permutation(per_group)[sample.group])
    target = np.empty_like(sample.target)
    target[np.argsort(sample.group, kind="stable")] = sample.target[np.lexsort((rng.random(sample.size), sample.group))]
    return replace(sample, target=target)
