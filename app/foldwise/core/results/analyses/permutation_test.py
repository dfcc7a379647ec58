"""The permutation test: whether the models score better than they would on a shuffled target."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from foldwise.core.data.arrays import Array, Floats, Ints
from foldwise.core.data.table import Table
from foldwise.core.experiment.experiment import Experiment
from foldwise.core.experiment.variants import MAIN, Variant
from foldwise.core.results.analyses.analysis import UNDEFINED, Outcome, RefittingAnalysis, Section
from foldwise.core.scoring.metric import Metric
from foldwise.core.splitting.schemes import draw_plan
from foldwise.core.tasks.targets import Targets
from foldwise_client.digits import p_text
from foldwise_client.schemas.analyses import PermutationResult, Permutations
from foldwise_client.schemas.requests import PermutationTest

# Keeps these draws apart from the others that follow from the seed.
RANDOM_STREAM = 3
# Scores that differ by less than this share count as equal.
ROUNDING = 1e-12


class PermutationAnalysis(RefittingAnalysis[PermutationTest, PermutationResult]):
    """Each variant is one shuffle of the target."""

    name = "permutation_test"
    kind = "permutation"
    options_type = PermutationTest
    answer_type = PermutationResult
    keeps_predictions = False

    def check(self, experiment: Experiment, table: Table) -> None:
        if experiment.resampling.forward:
            message = (
                "Shuffling the target destroys its order in time, so the test would find signal where there is none."
            )
            raise self.refusal("test_not_valid", message, "Compare with a dummy model.")
        super().check(experiment, table)

    def split_counts(self, experiment: Experiment) -> dict[int, int]:
        shuffles = range(self.options(experiment).permutations)
        return dict.fromkeys(shuffles, experiment.first_splits)

    def variant(self, experiment: Experiment, number: int) -> Experiment:
        cv = experiment.request.cv
        rng = np.random.default_rng([cv.seed, RANDOM_STREAM, number])
        targets = experiment.targets
        if targets.row_data.event is not None:
            targets = _with_shuffled_events(targets, rng)
        elif experiment.request.exposure is None:
            targets = targets.with_y(_shuffled(targets.y, targets.group, rng))
        else:
            targets = _with_shuffled_rates(targets, rng)
        return replace(experiment, targets=targets, plan=draw_plan(targets, cv, experiment.first_repeats))

    def answer(self, experiment: Experiment, outcome: Outcome) -> PermutationResult:
        permutations = self.options(experiment).permutations
        shuffles = [Variant(self.kind, number) for number in range(permutations)]
        predictions = outcome.predictions

        models = []
        for name, position in outcome.fitted.items():
            # The primary metric is the first column of the scores.
            real_scores = predictions.scores(position, MAIN)
            observed = real_scores[: experiment.first_splits, 0].mean()
            permuted = np.array([predictions.scores(position, shuffle)[:, 0].mean() for shuffle in shuffles])
            models.append(_test(name, observed, permuted, experiment.primary))
        return PermutationResult(metric=experiment.primary.name, permutations=permutations, models=models)

    def section(self, answer: PermutationResult, leaders: Sequence[str]) -> Section:
        rows = []
        for model in answer.models:
            p_value = None if model.p_value is None else p_text(model.p_value)
            rows.append((model.model, model.observed, model.permuted_mean, p_value))

        note = f"The target was shuffled {answer.permutations:,} times, and every model was fitted again."
        header = ["Model", "With the real target", "With it shuffled", "Test"]
        return Section("Could it be luck?", note, header=header, rows=rows)


ANALYSIS = PermutationAnalysis()


def _test(name: str, observed: float, permuted: Floats, metric: Metric) -> Permutations:
    """Give the share of shuffles that score as well as the real target, which counts as one of them."""
    if not np.isfinite(observed) or not np.isfinite(permuted).all():
        return Permutations(model=name, reasons=dict.fromkeys(("observed", "permuted_mean", "p_value"), UNDEFINED))

    advantages = metric.sign * (permuted - observed)
    is_as_good = advantages >= -ROUNDING * abs(observed)
    as_good = int(is_as_good.sum())
    p_value = (as_good + 1) / (len(permuted) + 1)
    return Permutations(model=name, observed=observed, permuted_mean=permuted.mean(), p_value=p_value)


def _shuffled(y: Array, group: Ints | None, rng: np.random.Generator) -> Array:
    """Shuffle the target. With groups, values move within a group, or between groups if each has just one value."""
    if group is None:
        return rng.permutation(y)

    group_count = int(group.max()) + 1
    y_of_group = np.empty((group_count, *y.shape[1:]), dtype=y.dtype)
    y_of_group[group] = y
    is_constant_in_groups = np.array_equal(y_of_group[group], y)
    if is_constant_in_groups:
        return rng.permutation(y_of_group)[group]

    rows_by_group = np.argsort(group, kind="stable")
    random_keys = rng.random(len(y))
    shuffled_rows_by_group = np.lexsort((random_keys, group))
    shuffled = np.empty_like(y)
    shuffled[rows_by_group] = y[shuffled_rows_by_group]
    return shuffled


def _with_shuffled_rates(targets: Targets, rng: np.random.Generator) -> Targets:
    """Move each rate with its weight. The huge rate of a brief exposure would else make every shuffle look bad."""
    assert targets.weight is not None
    pairs = np.column_stack([targets.y, targets.weight])
    rates, weights = _shuffled(pairs, targets.group, rng).T
    return replace(targets, row_data=replace(targets.row_data, y=rates, weight=weights))


def _with_shuffled_events(targets: Targets, rng: np.random.Generator) -> Targets:
    """Move each duration with its event."""
    pairs = np.column_stack([targets.y, targets.row_data.events])
    durations, events = _shuffled(pairs, targets.group, rng).T
    return replace(targets, row_data=replace(targets.row_data, y=durations, event=events == 1))
