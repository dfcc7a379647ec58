"""Writes the lines that a printed evaluation shows under its table: the gate, comparisons, analyses and findings."""

from foldwise_client.by_segment import featured_model, segment_table
from foldwise_client.by_step import steps_table
from foldwise_client.decision import decision_of
from foldwise_client.digits import Digits, figure
from foldwise_client.errors import in_words, quoted
from foldwise_client.schemas.analyses import FinalFitResult, ImportanceResult
from foldwise_client.schemas.common import Finding
from foldwise_client.schemas.comparisons import Comparison
from foldwise_client.schemas.evaluations import Evaluation
from foldwise_client.schemas.results import GateResult, Result

MOST_COMPARISONS = 6
MOST_FEATURES = 5
MOST_SEGMENTS = 12


def notes_on(evaluation: Evaluation) -> dict[str, list[str]]:
    """Give the lines under each heading, as plain text. A heading with nothing to say is left out."""
    result = evaluation.result
    if result is None:
        return {}
    decision = decision_of(evaluation)
    notes = {
        "Decision": decision.lines if decision else [],
        "Gate": _gate_lines(result.gate),
        "Comparisons": _comparison_lines(result),
        "Segments": _segment_lines(result),
        "Sites": _site_lines(result),
        "Ensemble weights": _ensemble_lines(result),
        "By steps ahead": _step_lines(result),
        "Prediction intervals": interval_lines(result),
        "Thresholds": _threshold_lines(result),
        "Most important columns": _importance_lines(result.analyses.importance),
        "Final fit": _final_fit_lines(result.analyses.final_fit),
        "Failed models": [f"{model.name}: {model.error.message}" for model in result.models if model.error],
        "Findings": [_finding_line(finding) for finding in result.findings],
    }
    return {heading: lines for heading, lines in notes.items() if lines}


def _gate_lines(gate: GateResult | None) -> list[str]:
    if gate is None:
        return []
    lines = []
    for rule in gate.rules:
        outcome = "passed" if rule.passed else "FAILED"
        lines.append(f"{outcome}: {rule.summary}")
        not_passed = [ruling for ruling in rule.segments or [] if not ruling.passed]
        lines += [f"in {quoted(ruling.segment)}: {ruling.summary}" for ruling in not_passed[:MOST_SEGMENTS]]
    return lines


def _comparison_lines(result: Result) -> list[str]:
    """Summarise the comparisons of models that no race dropped. Of many, keep those with a model that ranks first."""
    dropped = {model.name for model in result.models if model.dropped_after}
    comparisons = [pair for pair in result.comparisons if pair.a not in dropped and pair.b not in dropped]
    if len(comparisons) > MOST_COMPARISONS:
        leaders = {model.name for model in result.models if model.rank == 1}
        comparisons = [pair for pair in comparisons if pair.a in leaders or pair.b in leaders]
    if len(comparisons) > MOST_COMPARISONS and result.models[0].columns:
        return _closest_comparison_lines(result, comparisons)
    return [pair.summary for pair in comparisons]


def _closest_comparison_lines(result: Result, comparisons: list[Comparison]) -> list[str]:
    """Keep the comparisons of the best-ranked models, since one test set may have hundreds of models."""
    ranks = {model.name: model.rank or len(result.models) for model in result.models}
    best_first = sorted(comparisons, key=lambda pair: ranks[pair.a] + ranks[pair.b])

    lines = [pair.summary for pair in best_first[:MOST_COMPARISONS]]
    lines.append(f"These are {MOST_COMPARISONS} of the {len(result.comparisons):,} comparisons.")
    return lines


def _segment_lines(result: Result) -> list[str]:
    """Give one model's gaps, and its scores in the first segments."""
    answer = result.analyses.segments
    model = featured_model(result)
    if answer is None or model is None:
        return []

    lines = [gap.summary for gap in answer.gaps if gap.model == model]
    headings, *table = segment_table(answer, model, most_rows=MOST_SEGMENTS)
    metrics = headings[2:]
    for label, rows, *cells in table:
        scores = ", ".join(f"{metric} {cell}" for metric, cell in zip(metrics, cells, strict=True))
        lines.append(f"{model} in {label}, {rows} rows: {scores}")
    if len(answer.segments) > MOST_SEGMENTS:
        lines.append(f"The report has more of the {len(answer.segments)} segments.")
    return lines


def _site_lines(result: Result) -> list[str]:
    answer = result.analyses.heterogeneity
    if answer is None:
        return []
    model = featured_model(result)
    return [pooled.summary for pooled in answer.models if pooled.model == model]


def weights_in_words(weights: dict[str, float]) -> str:
    """List an ensemble's members with their weights, largest first. Those without any weight are only named."""
    largest_first = sorted(weights, key=lambda name: -weights[name])
    weighted = ", ".join(f"{name} {weights[name]:.2f}" for name in largest_first if weights[name] > 0)
    unused = [name for name in largest_first if weights[name] == 0]
    return f"{weighted}; none for {in_words(unused)}" if unused else weighted


def _ensemble_lines(result: Result) -> list[str]:
    lines = []
    for model in result.models:
        if model.weights:
            lines.append(f"{model.name}, as a mean over the folds: {weights_in_words(model.weights)}.")
    return lines


def _step_lines(result: Result) -> list[str]:
    """Give the best models' scores at a few distances."""
    table = steps_table(result)
    if table is None:
        return []
    headings, *rows = table
    lines = []
    for name, *scores in rows:
        at_steps = [f"{score} at {step}" for step, score in zip(headings[1:], scores, strict=True)]
        lines.append(f"{name}: {headings[0]} {', '.join(at_steps)}")
    return lines


def interval_lines(result: Result) -> list[str]:
    """Say how often each model's intervals held, best model first. The best one's are also given by step ahead."""
    ranked = sorted(result.models, key=lambda model: model.rank or len(result.models))
    of_models = [model.prediction_interval for model in ranked if model.prediction_interval]
    lines = [intervals.summary for intervals in of_models]

    if of_models and len(of_models[0].by_step) > 1:
        phrases = []
        for part in of_models[0].by_step:
            steps = f"{part.first:g}" if part.first == part.last else f"{part.first:g} to {part.last:g}"
            phrases.append(f"{part.coverage:.0%} at {steps}")
        lines[0] += f" By steps ahead, they covered {', '.join(phrases)}."
    return lines


def _threshold_lines(result: Result) -> list[str]:
    lines = []
    for model in result.models:
        thresholds = model.threshold
        if "threshold" in model.reasons:
            lines.append(f"{model.name}: {model.reasons['threshold'].message}")
        if thresholds is None:
            continue
        digits = Digits.of([thresholds.mean])
        span = digits.span([thresholds.min, thresholds.max])
        rule = f"{thresholds.metric} with {thresholds.constraint}" if thresholds.constraint else thresholds.metric
        lines.append(f"{model.name}: {digits(thresholds.mean)} on average by {rule}, from {span}.")
    return lines


def _importance_lines(importance: ImportanceResult | None) -> list[str]:
    if importance is None:
        return []
    lines = []
    for model in importance.models:
        top_features = model.features[:MOST_FEATURES]
        digits = Digits.of_largest(entry.importance for entry in top_features)
        phrases = []
        for entry in top_features:
            phrases.append(f"{entry.feature} {digits(entry.importance)} ({digits.span(entry.interval)})")
        lines.append(f"{model.model}: {', '.join(phrases)}")
    return lines


def _final_fit_lines(final_fit: FinalFitResult | None) -> list[str]:
    if final_fit is None:
        return []
    if final_fit.model is None:
        return [final_fit.reasons["model"].message]

    settings = [f"{name}={value}" for name, value in final_fit.params.items()]
    if final_fit.threshold is not None:
        settings.append(f"threshold {figure(final_fit.threshold)}")
    with_settings = f", with {', '.join(settings)}" if settings else ""
    lines = [f"{final_fit.model}, on all rows{with_settings}."]
    if final_fit.weights:
        lines.append(f"Its weights: {weights_in_words(final_fit.weights)}.")
    if final_fit.forecast_steps:
        lines.append(f"The final predictions hold its forecasts, up to step {final_fit.forecast_steps}.")

    for metric, score in final_fit.scores.items():
        digits = Digits.of([score.value])
        lines.append(f"{metric} on the test table: {digits(score.value)} ({digits.span(score.interval)})")

    if final_fit.fitted_model:
        lines.append(f"The fitted model is a skops file of {final_fit.fitted_model.size:,} bytes.")
    elif "fitted_model" in final_fit.reasons:
        lines.append(final_fit.reasons["fitted_model"].message)
    return lines


def _finding_line(finding: Finding) -> str:
    is_about_one_model = finding.model and len(finding.models) <= 1
    subject = f" ({finding.model})" if is_about_one_model else ""
    return f"{finding.severity}{subject}: {finding.message} {finding.remedy}"
