"""From stored predictions to the whole result."""

from collections.abc import Mapping
from dataclasses import replace
from functools import partial

import numpy as np

from foldwise.core.findings.attempts import attempt_findings
from foldwise.core.findings.guesses import positive_class_note, task_note
from foldwise.core.findings.inspection import inspect
from foldwise.core.findings.scores import (
    baseline_failed,
    fit_findings,
    metric_findings,
    model_findings,
    ranking_findings,
)
from foldwise.core.findings.swing import swing_findings, until_findings
from foldwise.core.history import History
from foldwise.core.inference.comparisons import Question, compare_all, pairs_of
from foldwise.core.inference.gate import judge
from foldwise.core.inference.resolution import next_repeats
from foldwise.core.inference.selection import selection_bias
from foldwise.core.rounds import MAIN
from foldwise.core.scoring.metrics import METRICS
from foldwise.core.setup import Setup
from foldwise.core.summary.guessing import guessing
from foldwise.core.summary.models import Summarised, summarise_model, target_margin
from foldwise.core.summary.record import Record
from foldwise.core.summary.refits import learning_curve, permutation_test
from foldwise.core.summary.segments import score_segments, segment_findings
from foldwise.core.summary.standings import assign_ranks, headline
from foldwise.core.table import Table
from foldwise.schemas.analyses import AnalysisResults
from foldwise.schemas.common import Finding, Reason
from foldwise.schemas.comparisons import Comparison
from foldwise.schemas.requests import Rule
from foldwise.schemas.results import ModelResult, Result


def repeats_wanted(record: Record, failures: Mapping[int, Reason]) -> int:
    """More than the plan has, while `cv.until` is not yet met."""
    request, plan = record.setup.request, record.setup.plan
    if request.cv.until is None or plan.repeats < 2:
        return plan.repeats
    living = {model.name: position for position, model in enumerate(request.models) if position not in failures}
    scores = {name: record.scores(position, MAIN)[:, 0] for name, position in living.items()}
    series = [*scores.values(), *(scores[a] - scores[b] for a, b in pairs_of(list(scores), request.compare.baseline))]
    if not (series := [one for one in series if np.isfinite(one.std())]):
        return plan.repeats
    return next_repeats(series, plan.folds, margin=request.cv.until.margin, most=request.cv.until.max_repeats)


def summarise(record: Record, table: Table, failures: Mapping[int, Reason], history: History) -> Result:
    setup = record.setup
    request, metric = setup.request, setup.primary
    living = {
        model.name: summarise_model(record, position)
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
    pairs = pairs_of(list(living), request.compare.baseline)
    question = Question(
        metric,
        setup.design,
        request.compare.test or "corrected_t",
        request.compare.alpha,
        request.compare.margin,
        target_margin(setup),
    )
    comparisons = _compare(living, pairs, question)
    gate = judge(request.gate, results, partial(_for_rule, setup, living, pairs, question)) if request.gate else None
    analyses = _analyses(record, table, list(living), pairs, ranked[0].name if ranked else None)

    early = [finding for finding in inspect(table, setup) if finding.model in (None, *living)]
    findings = [*early, *_findings(record, living, results, ranked, comparisons, history)]
    if analyses.segments:
        findings += segment_findings(analyses.segments, comparisons)
    for rule in gate.rules if gate else []:
        rule.summary = f"{rule.summary} {positive_class_note(setup, [rule.metric])}".strip()
    reasons = {}
    if living and (baseline := request.compare.baseline) is not None and baseline not in living:
        message = f"No models were compared, because the baseline {baseline} failed."
        reasons["comparisons"] = Reason(code="baseline_failed", message=message)
        findings.append(baseline_failed(message, remedy="Correct that model, or set compare.baseline to another."))
    deciding = [metric.name, *(rule.metric for rule in (gate.rules if gate else []))]
    notes = [*(one.message for one in reasons.values()), positive_class_note(setup, deciding), task_note(table, setup)]
    sentences = [headline(ranked, comparisons, gate, metric), *notes] if living else ["Every model failed."]
    return Result(
        summary=" ".join(filter(None, sentences)),
        reasons=reasons,
        models=list(results.values()),
        comparisons=comparisons,
        gate=gate,
        analyses=analyses,
        findings=sorted(findings, key=lambda finding: finding.severity != "warning"),
    )


def _failed(name: str, external: bool, error: Reason) -> ModelResult:
    return ModelResult(name=name, status="failed", error=error, external=external, reasons={"rank": error})


def _compare(living: Mapping[str, Summarised], pairs: list[tuple[str, str]], question: Question) -> list[Comparison]:
    name = question.metric.name
    return compare_all([(living[a].evidence[name], living[b].evidence[name]) for a, b in pairs], question)


def _for_rule(
    setup: Setup, living: Mapping[str, Summarised], pairs: list[tuple[str, str]], question: Question, rule: Rule
) -> Comparison:
    """Within the same family of pairs as the reported comparisons, so that the two cannot disagree."""
    gate = setup.request.gate
    assert gate is not None
    (pair,) = pairs_of([name for name in living if name in (gate.champion, gate.challenger)], None)
    family = pairs if pair in pairs else [*pairs, pair]
    margin = rule.margin or (question.margin if rule.metric == question.metric.name else None)
    return _compare(living, family, replace(question, metric=METRICS[rule.metric], margin=margin))[family.index(pair)]


def _analyses(
    record: Record, table: Table, names: list[str], pairs: list[tuple[str, str]], winner: str | None
) -> AnalysisResults:
    setup = record.setup
    request, asked, found = setup.request, setup.request.analyses, AnalysisResults()
    positions = {name: request.position(name) for name in names}
    fitted = [position for position in positions.values() if not request.models[position].external]
    if asked.learning_curve:
        found.learning_curve = learning_curve(record, fitted, asked.learning_curve.fractions)
    if asked.permutation_test:
        found.permutation_test = permutation_test(record, fitted, asked.permutation_test.permutations)
    if asked.selection_bias:
        found.selection_bias = selection_bias(
            {name: record.by_repeat(record.fits(position).outputs) for name, position in positions.items()},
            setup.sample.clusters[record.tested[0]],
            setup.primary,
            winner=winner,
            bootstraps=asked.selection_bias.bootstraps,
            seed=request.cv.seed,
        )
    if asked.segments:
        found.segments = score_segments(record, table, asked.segments.columns, positions, pairs)
    return found


def _findings(
    record: Record,
    living: Mapping[str, Summarised],
    results: Mapping[str, ModelResult],
    ranked: list[ModelResult],
    comparisons: list[Comparison],
    history: History,
) -> list[Finding]:
    setup = record.setup
    metric = setup.primary.name
    dummies = {model.name for model in setup.request.models if (model.estimator or "").startswith("Dummy")}
    found = [finding for result in results.values() for finding in model_findings(setup, result)]
    guess = guessing(record)
    for model in (model for name, model in living.items() if name not in dummies):
        found += [*fit_findings(setup, model, guess), *swing_findings(setup, model)]
    margins = [one.partition_margin for one in (*(model.scores[metric] for model in ranked), *comparisons)]
    complete = {
        name: model.evidence[metric] for name, model in living.items() if model.result.scores[metric].repeat_means
    }
    return [
        *found,
        *ranking_findings(
            [model.name for model in ranked if model.name not in dummies],
            comparisons,
            corrected=bool(setup.request.analyses.selection_bias),
        ),
        *until_findings(setup, [margin for margin in margins if margin is not None]),
        *attempt_findings(setup, complete, history),
        *metric_findings(setup),
    ]
