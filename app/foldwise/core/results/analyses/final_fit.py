"""The whole procedure once more on all rows, which gives the model to ship, and its predictions for a test table."""

import json
from collections.abc import Collection, Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from foldwise.core.data.arrays import Array
from foldwise.core.data.finding_kinds import finding_kind
from foldwise.core.data.table import Table
from foldwise.core.experiment.experiment import Experiment
from foldwise.core.experiment.held_out import scores_on_test
from foldwise.core.experiment.held_out_findings import findings_on_test, rows_in_training
from foldwise.core.experiment.predictions import Predictions
from foldwise.core.experiment.variants import MAIN, Unit, Variant
from foldwise.core.fitting.early_stopping import validation_rows
from foldwise.core.fitting.fit import fit
from foldwise.core.fitting.models import ModelToFit
from foldwise.core.fitting.searches.tuning import decide, predict
from foldwise.core.fitting.split import Split
from foldwise.core.models.candidates import search_points
from foldwise.core.results.analyses.analysis import Analysis, Outcome, Section, Work
from foldwise.core.splitting.plan import UNTESTED, Plan
from foldwise.core.tasks.outputs import Outputs
from foldwise_client.digits import Digits, figure
from foldwise_client.errors import unknown
from foldwise_client.schemas.analyses import FinalFitResult
from foldwise_client.schemas.common import Finding, Reason
from foldwise_client.schemas.requests import FinalFit

STUDY = "final"
NO_MODEL = Reason(code="model_failed", message="The model failed, or none that can be shipped has a complete score.")
NO_TEST = Reason(code="no_test_dataset", message="No test dataset was given.")

not_the_winner = finding_kind("winner_not_fitted", "warning", "The final fit is of another model than the winner.")


@dataclass(frozen=True)
class Final:
    """What the final fit chose."""

    position: int
    choice: int
    threshold: float | None
    rounds: dict[str, Any]
    """The parameters that take the place of early stopping."""
    outputs: Outputs | None


class FinalFitAnalysis(Analysis[FinalFit, FinalFitResult]):
    name, study, options_type, answer_type = "final_fit", STUDY, FinalFit, FinalFitResult
    keeps_predictions, has_own_work = False, True

    def check(self, experiment: Experiment, table: Table) -> None:
        asked, names = self.options(experiment).model, [model.name for model in experiment.request.models]
        if asked not in (None, *names):
            raise unknown("model", str(asked), names, field="analyses.final_fit.model")
        if not [name for name in shippable(experiment) if asked in (None, name)]:
            message = "An external model or SeasonalNaive cannot be fitted on all rows here."
            raise self.refusal("not_applicable", message, "Name another model, or leave it out.")

    def later_units(self, predictions: Predictions, failed: Collection[int]) -> list[Unit]:
        """The variant's number is the model's position."""
        position = best_position(predictions, failed, self.options(predictions.experiment).model)
        if position is None or predictions.measured(position, Variant(STUDY, position)):
            return []
        return [Unit("fit", Variant(STUDY, position), 0, 1)]

    def prepare(self, work: Work, number: int) -> Work:
        """One split, in which all rows train. Without a test table, the first row stands in for one."""
        features, targets = work.with_test_rows(), work.context.targets
        if len(features.numbers) == targets.size:
            features = features.take(np.arange(targets.size + 1) % targets.size, {})
        plan = Plan.of([np.where(np.arange(len(features.numbers)) < targets.size, UNTESTED, 0)], 1)
        models = {at: model for at, model in work.models.items() if at == number}
        return replace(work, context=replace(work.context, features=features), plan=plan, models=models)

    def measure(self, experiment: Experiment, split: Split, model: ModelToFit) -> Mapping[str, Array]:
        decision = decide(replace(split, partition=experiment.plan.test_fold[0]), model)
        spec, rounds = model.candidates[decision.choice], {}
        if validation_rows(own := split.for_spec(spec), spec):
            # Early stopping finds the number of rounds, and the shipped model then trains on all rows for as long.
            rounds = dict(spec.estimator.adapter.without_early_stopping(fit(own, spec)))
        outputs = predict(split, spec.with_params(**rounds), decision.threshold)
        return {"chosen": np.array(json.dumps([decision.choice, decision.threshold, rounds])), **outputs.arrays()}

    def answer(self, experiment: Experiment, outcome: Outcome) -> FinalFitResult:
        failed = set(range(len(experiment.request.models))) - set(outcome.positions.values())
        final = final_of(outcome.predictions, failed)
        if isinstance(final, Reason):
            return FinalFitResult(reasons=dict.fromkeys(("model", "params", "threshold", "scores"), final))
        model, test = experiment.request.models[final.position], outcome.predictions.test_table()
        params = model.params | search_points(model, experiment.request.cv.seed)[final.choice] | final.rounds
        answer = FinalFitResult(model=model.name, params=params, threshold=final.threshold)
        if test is None or final.outputs is None:
            answer.reasons = dict.fromkeys(("scores", "test_rows", "rows_in_training", "times_tested"), NO_TEST)
            return answer
        answer.test_rows, answer.times_tested = test.rows, outcome.history.times_tested + 1
        answer.rows_in_training = rows_in_training(experiment, outcome.table, test)[0]
        answer.scores = scores_on_test(experiment, test, final.outputs)
        if not answer.scores:
            answer.reasons["scores"] = Reason(code="no_target", message="The test table does not hold the target.")
        return answer

    def findings(self, answer: FinalFitResult, outcome: Outcome) -> Iterator[Finding]:
        asked = self.options(experiment := outcome.predictions.experiment).model
        if answer.model and asked is None and outcome.winner not in (None, *shippable(experiment)):
            message = f"The final fit is of {answer.model}, since {outcome.winner} cannot be fitted on all rows here."
            yield not_the_winner(message, remedy=f"Consider shipping {outcome.winner} yourself.", model=answer.model)
        if answer.model is not None and (test := outcome.predictions.test_table()) is not None:
            yield from findings_on_test(experiment, outcome.table, test, answer, outcome.scores[answer.model])

    def section(self, answer: FinalFitResult, leaders: Sequence[str]) -> Section:
        if answer.model is None:
            return Section("The final fit", answer.reasons["model"].message)
        rows = [(name, json.dumps(value, ensure_ascii=False)[:200], "") for name, value in answer.params.items()]
        rows += [] if answer.threshold is None else [("threshold", figure(answer.threshold), "")]
        for metric, score in answer.scores.items():
            digits = Digits.of([score.value, *(score.interval or ())])
            rows.append((f"{metric} on the test table", digits(score.value), digits.span(score.interval)))
        note = f"{answer.model}, fitted once more on all rows. The script's final_model() builds it."
        if answer.times_tested:
            note += f" It predicted {answer.test_rows:,} test rows. Uses of that table so far: {answer.times_tested}."
        return Section("The final fit", note, ["", "Value", "Interval"], rows)


ANALYSIS = FinalFitAnalysis()


def shippable(experiment: Experiment) -> list[str]:
    return [name for name, specs in experiment.candidates.items() if not specs[0].estimator.adapter.takes_time]


def best_position(predictions: Predictions, failed: Collection[int], asked: str | None = None) -> int | None:
    """That of the model that is asked for, or else of the best that can be shipped."""
    experiment = predictions.experiment
    positions = [experiment.request.position(name) for name in shippable(experiment) if asked in (None, name)]
    if len(living := [at for at in positions if at not in failed and at not in predictions.dropped]) < 2:
        return next(iter(living), None)
    means = {at: experiment.primary.sign * predictions.scores(at, MAIN)[:, 0].mean() for at in living}
    return max((at for at in living if np.isfinite(means[at])), key=means.__getitem__, default=None)


def final_of(predictions: Predictions, failed: Collection[int]) -> Final | Reason:
    asked = ANALYSIS.options(predictions.experiment)
    if (position := best_position(predictions, failed, asked.model)) is None:
        return NO_MODEL
    arrays = predictions.measured(position, Variant(STUDY, position))[0]
    if "error" in arrays:
        return Reason(code="fit_failed", message=str(arrays["error"]))
    choice, threshold, rounds = json.loads(str(arrays.pop("chosen")))
    return Final(position, choice, threshold, rounds, Outputs(**arrays) if asked.test_dataset_id else None)
