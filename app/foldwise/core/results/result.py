"""Turns stored predictions into the whole result: scores, comparisons, the gate, analyses, findings and a summary."""

from collections.abc import Mapping
from functools import partial

from foldwise.core.data.request import ResolvedModel
from foldwise.core.data.table import Table
from foldwise.core.experiment.experiment import Experiment
from foldwise.core.experiment.history import History
from foldwise.core.experiment.predictions import ModelSummary, Predictions
from foldwise.core.inference.gate import judge
from foldwise.core.models.sources import source_of
from foldwise.core.results.advice.patches import finish_findings
from foldwise.core.results.analyses.analysis import Outcome
from foldwise.core.results.analyses.catalog import analyses_of
from foldwise.core.results.comparing import ComparedPairs
from foldwise.core.results.ensembles import ensemble_findings, simpler_model_note
from foldwise.core.results.final_fit import final_fit_findings, final_fit_result
from foldwise.core.results.findings.attempts import attempt_findings
from foldwise.core.results.findings.guesses import positive_class_note, task_note
from foldwise.core.results.findings.heavy_tails import heavy_tail_findings
from foldwise.core.results.findings.ignored_groups import ignored_group_findings
from foldwise.core.results.findings.inspection import inspect
from foldwise.core.results.findings.ranking import ranking_findings, sharper_test_findings
from foldwise.core.results.findings.scores import (
    baseline_failed,
    fit_findings,
    metric_findings,
    model_findings,
)
from foldwise.core.results.findings.variation import until_findings, variation_findings
from foldwise.core.results.guessing import guessing
from foldwise.core.results.models import summarise_model
from foldwise.core.results.prediction_intervals import interval_findings, intervals_note
from foldwise.core.results.race_losses import mark_race_losses
from foldwise.core.results.segments.rules import judge_by_segment
from foldwise.core.results.standings import (
    assign_ranks,
    headline,
    mark_contenders,
    missing_items_note,
    race_note,
    race_winner,
)
from foldwise_client.schemas.analyses import AnalysisResults
from foldwise_client.schemas.common import Finding, Reason
from foldwise_client.schemas.comparisons import Comparison
from foldwise_client.schemas.results import GateResult, ModelResult, Result


def summarise(predictions: Predictions, table: Table, failures: Mapping[int, Reason], history: History) -> Result:
    """Derive the result, with no further fit of any model. `failures` says why models failed, by position."""
    experiment = predictions.experiment
    request = experiment.request

    # Each model's scores, with their intervals.
    summaries: dict[str, ModelSummary] = {}
    results: dict[str, ModelResult] = {}
    for position, model in enumerate(request.models):
        if position in failures:
            results[model.name] = _failed_result(model, failures[position])
        else:
            summaries[model.name] = summarise_model(predictions, position)
            results[model.name] = summaries[model.name].result

    # The ranking, the comparisons and the gate.
    ranked = assign_ranks(list(summaries.values()), experiment.primary)
    winner = ranked[0].name if ranked else None
    pairs = ComparedPairs.of(experiment, summaries, winner)
    comparisons = pairs.compare()
    mark_contenders(list(summaries.values()), comparisons, pairs.options)
    mark_race_losses(list(summaries.values()), experiment)
    gate = _judge_gate(predictions, table, results, pairs)

    # The final fit and the analyses build on the models that a race did not drop.
    finished = {name: summary for name, summary in summaries.items() if not summary.result.dropped_after}
    outcome = Outcome(
        predictions=predictions,
        table=table,
        positions={name: request.position(name) for name in finished},
        comparisons=[pair for pair in comparisons if pair.a in finished and pair.b in finished],
        winner=winner,
        scores={name: results[name].scores[experiment.primary.name] for name in finished},
        history=history,
    )
    analyses, analysis_findings = _run_analyses(outcome)

    # What the reader should know before trusting these numbers.
    findings = [
        *inspect(table, experiment, results.keys() - finished.keys()),
        *_model_findings(predictions, finished, results),
        *ensemble_findings(predictions, results),
        *_comparison_findings(predictions, finished, ranked, comparisons, history),
        *_test_set_findings(table, experiment, [summaries[model.name] for model in ranked]),
        *analysis_findings,
    ]
    reasons = {}
    baseline = request.compare.baseline
    if summaries and baseline is not None and baseline not in summaries:
        message = f"No models were compared, because the baseline {baseline} failed."
        reasons["comparisons"] = Reason(code="baseline_failed", message=message)
        findings.append(baseline_failed(message, remedy="Correct that model, or set compare.baseline to another."))

    # The result in words.
    if summaries:
        seconds = {name: summary.seconds for name, summary in summaries.items()}
        if analyses.final_fit is not None or request.costs is not None:
            # The decision is then about one model, so the summary must not favour another for its speed.
            seconds = {}
        sentences = [
            headline(ranked, comparisons, gate, experiment.primary, seconds, race_winner(list(results.values()))),
            simpler_model_note(ranked, comparisons),
            intervals_note(ranked),
            *_notes(experiment, table, results, reasons),
        ]
    else:
        sentences = ["Every model failed."]

    return Result(
        summary=" ".join(sentence for sentence in sentences if sentence),
        reasons=reasons,
        models=list(results.values()),
        comparisons=comparisons,
        gate=gate,
        analyses=analyses,
        findings=finish_findings(findings, experiment),
    )


def _failed_result(model: ResolvedModel, error: Reason) -> ModelResult:
    return ModelResult(
        name=model.name,
        status="failed",
        error=error,
        external=source_of(model).external,
        reasons={"rank": error, "could_be_best": error},
    )


def _judge_gate(
    predictions: Predictions, table: Table, results: Mapping[str, ModelResult], pairs: ComparedPairs
) -> GateResult | None:
    experiment = predictions.experiment
    gate = experiment.request.gate
    if gate is None:
        return None

    by_segment = partial(judge_by_segment, predictions, table, pairs, gate)
    verdict = judge(gate, results, compare=partial(pairs.for_rule, gate), by_segment=by_segment)
    for rule in verdict.rules:
        note = positive_class_note(experiment, [rule.metric])
        rule.summary = f"{rule.summary} {note}".strip()
    return verdict


def _run_analyses(outcome: Outcome) -> tuple[AnalysisResults, list[Finding]]:
    """Answer the request's `analyses`, under which the final fit is reported too."""
    experiment = outcome.predictions.experiment
    answers: dict[str, object] = {}
    findings: list[Finding] = []

    final_fit = final_fit_result(outcome)
    if final_fit is not None:
        answers["final_fit"] = final_fit
        findings.extend(final_fit_findings(final_fit, outcome))

    for analysis in analyses_of(experiment):
        answer = analysis.answer(experiment, outcome)
        answers[analysis.name] = answer
        findings.extend(analysis.findings(answer, outcome))
    return AnalysisResults.model_validate(answers), findings


def _model_findings(
    predictions: Predictions, finished: Mapping[str, ModelSummary], results: Mapping[str, ModelResult]
) -> list[Finding]:
    """Collect the findings about single models."""
    experiment = predictions.experiment
    findings: list[Finding] = []
    for result in results.values():
        findings.extend(model_findings(experiment, result))
        findings.extend(interval_findings(experiment, result))

    for name, summary in finished.items():
        if not experiment.ignores_features(name):
            findings.extend(heavy_tail_findings(predictions, summary))

    if experiment.targets.task.has_long_table:
        # Without true values, there is no guess to beat and no loss to examine.
        return findings

    guess = guessing(predictions)
    for name, summary in finished.items():
        if not experiment.ignores_features(name):
            findings.extend(fit_findings(experiment, summary, guess))
            findings.extend(variation_findings(experiment, summary))
    return findings


def _comparison_findings(
    predictions: Predictions,
    finished: Mapping[str, ModelSummary],
    ranked: list[ModelResult],
    comparisons: list[Comparison],
    history: History,
) -> list[Finding]:
    """Collect the findings about how far the ranking and the comparisons can be trusted."""
    experiment = predictions.experiment
    metric = experiment.primary.name
    ranked_names = [model.name for model in ranked]
    ranked_learners = [name for name in ranked_names if not experiment.ignores_features(name)]
    if experiment.is_one_test_set:
        # Among many models the verdicts are very cautious, so the leader's rivals are those that could be best.
        ranked_learners = [model.name for model in ranked if model.could_be_best or model.rank == 1]

    margins = [model.scores[metric].partition_margin for model in ranked]
    margins += [comparison.partition_margin for comparison in comparisons]
    known_margins = [margin for margin in margins if margin is not None]

    complete_scores = {}
    for name, summary in finished.items():
        if summary.result.scores[metric].repeat_means:
            complete_scores[name] = summary.fold_scores[metric]

    return [
        *ranking_findings(experiment, ranked_learners, comparisons),
        *sharper_test_findings(predictions, ranked_names, comparisons),
        *until_findings(experiment, known_margins),
        *attempt_findings(experiment, complete_scores, history),
        *metric_findings(experiment),
    ]


def _test_set_findings(table: Table, experiment: Experiment, ranked: list[ModelSummary]) -> list[Finding]:
    """Check that the rows of one test set are independent. With folds, `inspect` looks for groups before any fit."""
    if not experiment.is_one_test_set:
        return []
    samples = [summary.fold_scores[experiment.primary.name].sample for summary in ranked]
    return list(ignored_group_findings(table, experiment, [sample for sample in samples if sample is not None]))


def _notes(
    experiment: Experiment, table: Table, results: Mapping[str, ModelResult], reasons: Mapping[str, Reason]
) -> list[str]:
    """Write the sentences that follow the summary's headline."""
    deciding_metrics = [experiment.primary.name]
    if experiment.request.gate:
        deciding_metrics += [rule.metric for rule in experiment.request.gate.rules]

    notes = [
        race_note(list(results.values())),
        missing_items_note(list(results.values())),
        *(reason.message for reason in reasons.values()),
        positive_class_note(experiment, deciding_metrics),
        task_note(table, experiment),
    ]
    return [note for note in notes if note]
