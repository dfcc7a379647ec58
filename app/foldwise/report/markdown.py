"""Write an evaluation's verdict, table and warnings as Markdown, short enough for a pull request."""

import re
from collections.abc import Collection

from foldwise.report.code_spans import names_with_backticks, pieces_of
from foldwise.report.filters import counted
from foldwise_client import display
from foldwise_client.by_segment import featured_model, segment_table
from foldwise_client.by_step import steps_table
from foldwise_client.decision import decision_of
from foldwise_client.notes import interval_lines, weights_in_words
from foldwise_client.schemas.analyses import SegmentsResult
from foldwise_client.schemas.evaluations import Evaluation
from foldwise_client.schemas.results import Result
from foldwise_client.terminal import printable

MOST_MODELS = 10
# The rank, the model, the primary metric with its spread and interval, and three more metrics.
MOST_COLUMNS = 8
MOST_WARNINGS = 8
MOST_SEGMENTS = 20
MOST_SENTENCES = 12
MOST_MESSAGE_CHARACTERS = 1500

MARKUP = re.compile(
    r"""
    [\\`*\[\]|~$\#]                 # Characters that Markdown reads as markup anywhere.
    | (?<![^\W_])_ | _(?![^\W_])    # An underscore, except inside a word, where it is no emphasis.
    | :(?=\S)                       # A colon that could start a link or an emoji.
    | (?<=www)\.                    # A dot that could start a link.
    """,
    re.IGNORECASE | re.VERBOSE,
)
# Code hosts find mentions, addresses and issue numbers even when they are escaped. An invisible character hides them.
REPLACEMENTS = str.maketrans(
    {"&": "&amp;", "<": "&lt;", ">": "&gt;", "@": "@\N{WORD JOINER}", "#": "#\N{WORD JOINER}"},
)


def markdown_of(evaluation: Evaluation, *, linked: bool) -> str:
    """Write the short report. It ends with a link to the page if `linked` is set, and else with the evaluation's id."""
    # The client's class knows how to lay an evaluation out as a table.
    displayed = display.Evaluation.model_construct(**dict(evaluation))
    target = _escape(evaluation.request["target"])
    if evaluation.request.get("event"):
        target += f" until {_escape(evaluation.request['event'])}"
    dataset_name = _escape(evaluation.dataset_name or "")

    paragraphs = [
        f"### Foldwise: {target} in {dataset_name}",
        f"**Verdict:** {_message(displayed.summary, names_with_backticks(evaluation))}",
        _decision(evaluation),
        _table(displayed),
        *_weights(evaluation.result),
        _notes(evaluation),
        *_prediction_intervals(evaluation.result),
        _by_step(evaluation.result),
        *_by_segment(evaluation.result),
        _footer(evaluation, linked=linked),
    ]
    return "\n\n".join(paragraph for paragraph in paragraphs if paragraph) + "\n"


def _decision(evaluation: Evaluation) -> str:
    decision = decision_of(evaluation)
    return f"**Decision:** {_escape(' '.join(decision.lines))}" if decision else ""


def _table(evaluation: display.Evaluation) -> str:
    """Tabulate the best models, with a caption. It is empty if no model has a score."""
    rows = evaluation.rows()
    if not rows:
        return ""

    headings = _cells(evaluation.headings())
    # Only the second column, of the models' names, is aligned to the left.
    alignments = ["--:"] * len(headings)
    alignments[1] = ":--"
    lines = [_table_line(headings), _table_line(alignments)]
    for row in rows[:MOST_MODELS]:
        lines.append(_table_line(_cells(row)))

    caption = _escape(evaluation.legend)
    if len(rows) > MOST_MODELS:
        caption = f"{_more_in_report(len(rows) - MOST_MODELS, 'model')} {caption}"
    return "\n".join([*lines, "", caption])


def _cells(row: list[str]) -> list[str]:
    return [_escape(cell) for cell in row[:MOST_COLUMNS]]


def _table_line(cells: list[str]) -> str:
    return f"| {' | '.join(cells)} |"


def _weights(result: Result | None) -> list[str]:
    """Write a paragraph on each ensemble's weights: those of the final fit if it has one, or else their mean."""
    if result is None:
        return []

    final_fit = result.analyses.final_fit
    paragraphs = []
    for model in result.models:
        weights = model.weights
        origin = "as a mean over the folds"
        if final_fit and final_fit.model == model.name:
            weights = final_fit.weights
            origin = "in the final fit"
        if weights:
            paragraphs.append(f"**Weights in {_escape(model.name)},** {origin}: {_escape(weights_in_words(weights))}.")
    return paragraphs


def _notes(evaluation: Evaluation) -> str:
    """List the gate's rules and the first warnings. It is empty if there are none."""
    result = evaluation.result
    if result is None:
        return ""

    names = names_with_backticks(evaluation)
    lines = []
    if result.gate:
        for rule in result.gate.rules:
            outcome = "passed" if rule.passed else "failed"
            lines.append(f"- **Gate rule {outcome}:** {_message(rule.summary, names)}")

    warnings = [finding for finding in result.findings if finding.severity == "warning"]
    for warning in warnings[:MOST_WARNINGS]:
        lines.append(f"- **Warning:** {_message(warning.message, names)} {_message(warning.remedy, names)}")
    if len(warnings) > MOST_WARNINGS:
        lines.append(f"- {_more_in_report(len(warnings) - MOST_WARNINGS, 'warning')}")
    return "\n".join(lines)


def _by_step(result: Result | None) -> str:
    """Tabulate a forecast's scores by steps ahead. It is empty for any other evaluation."""
    table = steps_table(result) if result else None
    if table is None:
        return ""
    headings, *rows = [_cells(row) for row in table]
    alignments = [":--", *["--:"] * (len(headings) - 1)]
    return "\n".join(_table_line(row) for row in [headings, alignments, *rows])


def _prediction_intervals(result: Result | None) -> list[str]:
    lines = interval_lines(result) if result else []
    return ["**Prediction intervals:**", _bullets(lines, "model")] if lines else []


def _by_segment(result: Result | None) -> list[str]:
    """Write the paragraphs on segments and sites, for the gate's challenger or else the leader."""
    model = featured_model(result) if result else None
    if result is None or model is None:
        return []

    paragraphs = []
    segments = result.analyses.segments
    if segments:
        gaps = [gap.summary for gap in segments.gaps if gap.model == model]
        paragraphs += [f"**By segment:** {_escape(model)}", _segment_table(segments, model), _bullets(gaps, "gap")]

    sites = result.analyses.heterogeneity
    if sites:
        pooled_scores = [pooled.summary for pooled in sites.models if pooled.model == model]
        paragraphs += [f"**By site:** {_escape(sites.column)}", _bullets(pooled_scores, "metric")]
    return paragraphs


def _segment_table(answer: SegmentsResult, model: str) -> str:
    headings, *rows = [_cells(row) for row in segment_table(answer, model, most_rows=MOST_SEGMENTS)]
    alignments = [":--", *["--:"] * (len(headings) - 1)]
    lines = [_table_line(row) for row in [headings, alignments, *rows]]
    if len(answer.segments) > MOST_SEGMENTS:
        lines += ["", _more_in_report(len(answer.segments) - MOST_SEGMENTS, "segment")]
    return "\n".join(lines)


def _bullets(sentences: list[str], noun: str) -> str:
    lines = [f"- {_escape(sentence[:MOST_MESSAGE_CHARACTERS])}" for sentence in sentences[:MOST_SENTENCES]]
    if len(sentences) > MOST_SENTENCES:
        lines.append(f"- {_more_in_report(len(sentences) - MOST_SENTENCES, noun)}")
    return "\n".join(lines)


def _more_in_report(count: int, noun: str) -> str:
    if count == 1:
        return f"1 more {noun} is in the report."
    return f"{count} more {noun}s are in the report."


def _footer(evaluation: Evaluation, *, linked: bool) -> str:
    plan = evaluation.plan
    rows = counted(plan.rows_used, "row")
    folds = counted(plan.folds, "fold")
    repeats = counted(plan.distinct_partitions, "repeat")
    size = f"{rows}, {folds} by {repeats}."
    if plan.series:
        size = f"{plan.series:,} series, {size}"
    if plan.tested_times:
        first, last = plan.tested_times
        size += f" Tested from {_escape(first)} to {_escape(last)}."
    if evaluation.is_one_test_set:
        groups = f" in {counted(plan.groups, 'group')}" if plan.groups else ""
        size = f"One test set of {counted(plan.rows_used, 'item')}{groups}."

    if linked and evaluation.links:
        return f"{size} [Full report]({evaluation.links.report})"
    return f"{size} Evaluation {evaluation.id}."


def _message(text: str, names_as_typed: Collection[str]) -> str:
    """Escape one of the service's messages, but keep its code spans. A very long one is cut short."""
    if len(text) > MOST_MESSAGE_CHARACTERS:
        text = f"{text[:MOST_MESSAGE_CHARACTERS]}…"

    pieces = []
    for piece in pieces_of(text, names_as_typed):
        if piece.is_code:
            pieces.append(f"`{piece.text}`")
        else:
            # Two code spans that touch would be read as one.
            pieces.append(_escape(piece.text) or " ")
    return "".join(pieces)


def _escape(text: str) -> str:
    """Make any text show as itself."""
    with_backslashes = MARKUP.sub(r"\\\g<0>", printable(text))
    return with_backslashes.translate(REPLACEMENTS)
