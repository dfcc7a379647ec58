"""Reports on the final fit: its part of the result, its findings and its section of the report."""

import json
from collections.abc import Iterator

from foldwise.core.data.finding_kinds import finding_kind
from foldwise.core.experiment.final_fit import read_final_fit, shippable
from foldwise.core.experiment.fitted_model import as_reason, read_fitted_model
from foldwise.core.experiment.future import GIVE_THE_FUTURE, Future, no_forecast_message, unknown_features
from foldwise.core.experiment.held_out import outcomes_on_test, scores_on_test
from foldwise.core.experiment.held_out_findings import findings_on_test, rows_in_training
from foldwise.core.models.candidates import search_points
from foldwise.core.results.advice.changes import as_sentence, dropping_features, without_features
from foldwise.core.results.analyses.analysis import Outcome, Section
from foldwise.core.results.ensembles import final_weights
from foldwise.core.results.findings.censoring import unlike_censoring
from foldwise_client.digits import Digits, figure
from foldwise_client.schemas.analyses import FinalFitResult, FittedModel
from foldwise_client.schemas.common import Finding, Reason

TITLE = "The final fit"
LONGEST_SHOWN_VALUE = 200
NO_TEST = Reason(code="no_test_dataset", message="No test dataset was given.")
NO_TARGET = Reason(code="no_target", message="The test table does not hold the target.")

future_unknown = finding_kind("future_unknown", "warning", "The final fit needs a column whose future is unknown.")
not_the_winner = finding_kind("winner_not_fitted", "warning", "The final fit is of another model than the winner.")


def final_fit_result(outcome: Outcome) -> FinalFitResult | None:
    """Say what the final fit chose, and score it on the test table. None means that none was asked for."""
    predictions = outcome.predictions
    experiment = predictions.experiment
    request = experiment.request

    unfinished = set(range(len(request.models))) - set(outcome.positions.values())
    final = read_final_fit(predictions, unfinished)
    if final is None:
        return None
    if isinstance(final, Reason):
        return FinalFitResult(reasons=dict.fromkeys(("model", "params", "threshold", "scores", "fitted_model"), final))

    model = request.models[final.position]
    tuned_params = search_points(model, request.cv.seed)[final.choice]
    params = model.params | tuned_params | final.rounds
    answer = FinalFitResult(model=model.name, params=params, threshold=final.threshold)
    answer.weights = final_weights(experiment, final)

    fitted_model = read_fitted_model(predictions, unfinished, final)
    if isinstance(fitted_model, FittedModel):
        answer.fitted_model = fitted_model
    else:
        answer.reasons["fitted_model"] = as_reason(fitted_model)

    test_table = predictions.store.test_table
    if test_table is None and experiment.forecasts:
        _add_forecast(answer, outcome, final.position)
    if test_table is None or final.outputs is None:
        answer.reasons |= dict.fromkeys(("scores", "test_rows", "rows_in_training", "times_tested"), NO_TEST)
        return answer

    answer.test_rows = test_table.rows
    answer.times_tested = outcome.history.times_tested + 1
    answer.rows_in_training = rows_in_training(experiment, outcome.table, test_table)[0]
    answer.scores = scores_on_test(experiment, test_table, final.outputs)
    if not answer.scores:
        answer.reasons["scores"] = NO_TARGET
    return answer


def _add_forecast(answer: FinalFitResult, outcome: Outcome, position: int) -> None:
    experiment = outcome.predictions.experiment
    future = Future(outcome.table, experiment)
    columns = unknown_features(future, experiment, position)
    if columns:
        message = no_forecast_message(experiment.request.models[position].name, columns)
        answer.reasons["forecast_steps"] = Reason(code="future_unknown", message=message)
    else:
        answer.forecast_steps = int(future.step.max())


def final_fit_findings(answer: FinalFitResult, outcome: Outcome) -> Iterator[Finding]:
    """Warn if the winner could not be fitted on all rows, and of whatever is odd about the test table."""
    experiment = outcome.predictions.experiment
    if answer.model is None:
        return

    winner = outcome.winner
    wanted_the_winner = experiment.request.analyses.final_fit_model is None
    if wanted_the_winner and winner is not None and winner not in shippable(experiment):
        message = f"The final fit is of {answer.model}, since {winner} cannot be fitted on all rows here."
        yield not_the_winner(message, remedy=f"Consider shipping {winner} yourself.", model=answer.model)

    if "forecast_steps" in answer.reasons:
        yield _future_unknown(outcome, answer.model)

    test_table = outcome.predictions.store.test_table
    if test_table is not None:
        yield from findings_on_test(experiment, outcome.table, test_table, answer, outcome.scores[answer.model])
    if test_table is not None and answer.scores:
        test_rows = outcomes_on_test(experiment, test_table)
        training_rows = experiment.targets.row_data
        place = "The rows of the test table"
        yield from unlike_censoring(experiment, training_rows, test_rows, place=place, metrics=list(answer.scores))


def _future_unknown(outcome: Outcome, model: str) -> Finding:
    experiment = outcome.predictions.experiment
    columns = unknown_features(Future(outcome.table, experiment), experiment, experiment.request.position(model))
    return future_unknown(
        no_forecast_message(model, columns),
        remedy=f"{as_sentence(without_features(experiment, columns))} {GIVE_THE_FUTURE}",
        change=dropping_features(experiment, columns),
        model=model,
        columns=columns,
    )


def final_fit_section(answer: FinalFitResult) -> Section:
    """Lay out the chosen parameters and the test scores for the report."""
    if answer.model is None:
        return Section(TITLE, answer.reasons["model"].message)

    rows = []
    for name, value in answer.params.items():
        text = json.dumps(value, ensure_ascii=False)
        rows.append((name, text[:LONGEST_SHOWN_VALUE], ""))
    if answer.threshold is not None:
        rows.append(("threshold", figure(answer.threshold), ""))
    for metric, score in answer.scores.items():
        digits = Digits.of([score.value, *(score.interval or ())])
        rows.append((f"{metric} on the test table", digits(score.value), digits.span(score.interval)))

    note = f"{answer.model}, fitted once more on all rows. The script's final_model() builds it."
    if answer.forecast_steps:
        note += f" The final predictions hold its forecasts, up to step {answer.forecast_steps}."
    if answer.times_tested:
        note += f" It predicted {answer.test_rows:,} test rows. Uses of that table so far: {answer.times_tested}."
    return Section(TITLE, note, header=["", "Value", "Interval"], rows=rows)
