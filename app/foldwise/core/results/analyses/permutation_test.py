"""The permutation test: whether there is any signal at all."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from foldwise.core.data.table import Table
from foldwise.core.experiment.experiment import Experiment
from foldwise.core.experiment.variants import MAIN, Variant
from foldwise.core.results.analyses.analysis import UNDEFINED, Outcome, RefittingAnalysis, Section
from foldwise.core.splitting.schemes import draw_plan
from foldwise.core.tasks.targets import Targets
from foldwise_client.digits import p_text
from foldwise_client.schemas.analyses import PermutationResult, Permutations
from foldwise_client.schemas.requests import PermutationTest


class PermutationAnalysis(RefittingAnalysis[PermutationTest, PermutationResult]):
    name, kind, options_type, answer_type = "permutation_test", "permutation", PermutationTest, PermutationResult
    keeps_predictions = False

    def check(self, experiment: Experiment, table: Table) -> None:
        if experiment.resampling.forward:
            message = (
                "Shuffling the target destroys its order in time, so the test would find signal where there is none."
            )
            raise self.refusal("test_not_valid", message, "Compare with a dummy model.")
        super().check(experiment, table)

    def split_counts(self, experiment: Experiment) -> dict[int, int]:
        return dict.fromkeys(
            range(self.options(experiment).permutations), experiment.first_repeats * experiment.plan.folds
        )

    def variant(self, experiment: Experiment, number: int) -> Experiment:
        cv = experiment.request.cv
        targets = _permuted(experiment.targets, np.random.default_rng([cv.seed, 3, number]))
        return replace(experiment, targets=targets, plan=draw_plan(targets, cv, experiment.first_repeats))

    def answer(self, experiment: Experiment, outcome: Outcome) -> PermutationResult:
        variants, scores, models = self.split_counts(experiment), outcome.predictions.scores, []
        for name, position in outcome.fitted.items():
            observed = scores(position, MAIN)[: variants[0], 0].mean()
            permuted = np.array([scores(position, Variant(self.kind, one))[:, 0].mean() for one in variants])
            if np.isfinite([observed, *permuted]).all():
                as_good = experiment.primary.sign * (permuted - observed) >= -1e-12 * abs(observed)
                p_value = (1 + int(as_good.sum())) / (len(variants) + 1)
                models.append(
                    Permutations(model=name, observed=observed, permuted_mean=permuted.mean(), p_value=p_value)
                )
            else:
                models.append(
                    Permutations(model=name, reasons=dict.fromkeys(("observed", "permuted_mean", "p_value"), UNDEFINED))
                )
        return PermutationResult(metric=experiment.primary.name, permutations=len(variants), models=models)

    def section(self, answer: PermutationResult, leaders: Sequence[str]) -> Section:
        rows = [
            (one.model, one.observed, one.permuted_mean, one.p_value and p_text(one.p_value)) for one in answer.models
        ]
        note = f"The target was shuffled {answer.permutations:,} times, and every model was fitted again."
        return Section("Could it be luck?", note, ["Model", "With the real target", "With it shuffled", "Test"], rows)


def _permuted(targets: Targets, rng: np.random.Generator) -> Targets:
    """Targets move within groups; or between whole groups, where each group has just one target."""
    if targets.group is None:
        return targets.with_y(rng.permutation(targets.y))
    per_group = np.empty(int(targets.group.max()) + 1, dtype=targets.y.dtype)
    per_group[targets.group] = targets.y
    if np.array_equal(per_group[targets.group], targets.y):
        return targets.with_y(rng.permutation(per_group)[targets.group])
    target = np.empty_like(targets.y)
    target[np.argsort(targets.group, kind="stable")] = targets.y[np.lexsort((rng.random(targets.size), targets.group))]
    return targets.with_y(target)


ANALYSIS = PermutationAnalysis()
