"""From stored predictions to the whole result."""

from collections.abc import Mapping
from dataclasses import replace
from functools import partial

from foldwise.core.data.finding_kinds import worst_first
from foldwise.core.data.table import Table
from foldwise.core.experiment.experiment import Experiment
from foldwise.core.experiment.history import History
from foldwise.core.experiment.predictions import ModelSummary, Predictions
from foldwise.core.inference.comparisons import TestOptions, compare_all, pairs_of
from foldwise.core.inference.gate import judge
from foldwise.core.results.analyses.analysis import Outcome
from foldwise.core.results.analyses.catalog import analyses_of
from foldwise.core.results.final_fit import final_fit_findings, final_fit_result
from foldwise.core.results.findings.attempts import attempt_findings
from foldwise.core.results.findings.guesses import positive_class_note, task_note
from foldwise.core.results.findings.inspection import inspect
from foldwise.core.results.findings.scores import (
    baseline_failed,
    fit_findings,
    metric_findings,
    model_findings,
    ranking_findings,
    sharper_test_findings,
)
from foldwise.core.results.findings.variation import until_findings, variation_findings
from foldwise.core.results.guessing import guessing
from foldwise.core.results.models import summarise_model
from foldwise.core.results.standings import assign_ranks, headline, mark_contenders, race_note
from foldwise.core.scoring.catalog import METRICS
from foldwise_client.schemas.analyses import AnalysisResults
from foldwise_client.schemas.common import Finding, Reason
from foldwise_client.schemas.comparisons import Comparison
from foldwise_client.schemas.requests import Rule
from foldwise_client.schemas.results import ModelResult, Result

# When more models than this finish a race, each is compared with the leader only.
MOST_PAIRED = 50


def summarise(predictions: Predictions, table: Table, failures: Mapping[int, Reason], history: History) -> Result:
    experiment = predictions.experiment
    request, metric = experiment.request, experiment.primary
    living = {
        model.name: summarise_model(predictions, position)
        for position, model in enumerate(request.models)
        if position not in failures
    }
    results = {
        model.name: _failed(model.name, model.external, failures[position])
        if position in failures
        else living[model.name].result
        for position, model in enumerate(request.models)
    }
    ranked = assign_ranks(list(living.values()), metric)
    finished = {name: one for name, one in living.items() if not one.result.dropped_after}
    pairs = all_pairs = pairs_of(list(living), request.compare.baseline)
    if request.cv.race and request.compare.baseline is None and ranked:
        among = finished if len(finished) <= MOST_PAIRED else ()
        pairs = [(a, b) for a, b in all_pairs if ranked[0].name in (a, b) or (a in among and b in among)]
    options = TestOptions(
        metric,
        experiment.resampling,
        request.compare.test or "corrected_t",
        request.compare.alpha,
        request.compare.margin,
        experiment.target_margin,
        len(all_pairs) if request.cv.race else 0,
    )
    comparisons = _compare(living, pairs, options)
    mark_contenders(list(living.values()), comparisons, options)
    gate = (
        judge(request.gate, results, partial(_for_rule, experiment, living, pairs, options)) if request.gate else None
    )
    positions = {name: request.position(name) for name in finished}
    scores = {name: one.result.scores[metric.name] for name, one in finished.items()}
    tested = [one for one in comparisons if one.a in finished and one.b in finished]
    outcome = Outcome(predictions, table, positions, tested, ranked[0].name if ranked else None, scores, history)
    final_fit = final_fit_result(outcome)
    answers = {one: one.answer(experiment, outcome) for one in analyses_of(experiment)}
    early = inspect(table, experiment, results.keys() - finished.keys())
    findings = [*early, *_findings(predictions, finished, results, ranked, comparisons, history)]
    findings += final_fit_findings(final_fit, outcome) if final_fit else []
    findings += [finding for one, answer in answers.items() for finding in one.findings(answer, outcome)]
    for rule in gate.rules if gate else []:
        rule.summary = f"{rule.summary} {positive_class_note(experiment, [rule.metric])}".strip()
    reasons = {}
    if living and (baseline := request.compare.baseline) is not None and baseline not in living:
        message = f"No models were compared, because the baseline {baseline} failed."
        reasons["comparisons"] = Reason(code="baseline_failed", message=message)
        findings.append(baseline_failed(message, remedy="Correct that model, or set compare.baseline to another."))
    deciding = [metric.name, *(rule.metric for rule in (gate.rules if gate else []))]
    notes = [
        race_note(list(results.values())),
        *(one.message for one in reasons.values()),
        positive_class_note(experiment, deciding),
        task_note(table, experiment),
    ]
    seconds = {name: one.seconds for name, one in living.items()}
    sentences = [headline(ranked, comparisons, gate, metric, seconds), *notes] if living else ["Every model failed."]
    return Result(
        summary=" ".join(filter(None, sentences)),
        reasons=reasons,
        models=list(results.values()),
        comparisons=comparisons,
        gate=gate,
        analyses=AnalysisResults.model_validate(
            {"final_fit": final_fit} | {one.name: answer for one, answer in answers.items()}
        ),
        findings=worst_first(findings),
    )


def _failed(name: str, external: bool, error: Reason) -> ModelResult:
    return ModelResult(
        name=name, status="failed", error=error, external=external, reasons={"rank": error, "could_be_best": error}
    )


def _compare(
    living: Mapping[str, ModelSummary], pairs: list[tuple[str, str]], options: TestOptions
) -> list[Comparison]:
    name = options.metric.name
    return compare_all([(living[a].fold_scores[name], living[b].fold_scores[name]) for a, b in pairs], options)


def _for_rule(
    experiment: Experiment,
    living: Mapping[str, ModelSummary],
    pairs: list[tuple[str, str]],
    options: TestOptions,
    rule: Rule,
) -> Comparison:
    """Compares for a gate's rule, among the same pairs as the reported comparisons so that the two agree."""
    gate = experiment.request.gate
    assert gate is not None
    (pair,) = pairs_of([name for name in living if name in (gate.champion, gate.challenger)], None)
    family = pairs if pair in pairs else [*pairs, pair]
    margin = rule.margin or (options.margin if rule.metric == options.metric.name else None)
    return _compare(living, family, replace(options, metric=METRICS[rule.metric], margin=margin))[family.index(pair)]


def _findings(
    predictions: Predictions,
    living: Mapping[str, ModelSummary],
    results: Mapping[str, ModelResult],
    ranked: list[ModelResult],
    comparisons: list[Comparison],
    history: History,
) -> list[Finding]:
    experiment = predictions.experiment
    metric = experiment.primary.name
    dummies = {name for name, (spec, *_) in experiment.candidates.items() if spec.estimator.adapter.ignores_features}
    found = [finding for result in results.values() for finding in model_findings(experiment, result)]
    guess = guessing(predictions)
    for model in (model for name, model in living.items() if name not in dummies):
        found += [*fit_findings(experiment, model, guess), *variation_findings(experiment, model)]
    margins = [one.partition_margin for one in (*(model.scores[metric] for model in ranked), *comparisons)]
    complete = {
        name: model.fold_scores[metric] for name, model in living.items() if model.result.scores[metric].repeat_means
    }
    return [
        *found,
        *ranking_findings(
            [model.name for model in ranked if model.name not in dummies],
            comparisons,
            corrected=experiment.request.analyses.selection_bias is not None,
        ),
        *sharper_test_findings(predictions, [model.name for model in ranked], comparisons),
        *until_findings(experiment, [margin for margin in margins if margin is not None]),
        *attempt_findings(experiment, complete, history),
        *metric_findings(experiment),
    ]
