"""The verdict, the table and the warnings as Markdown, short enough for a pull request."""

import re
from collections.abc import Iterator

from foldwise.report.rendering import CODE
from foldwise_client import display
from foldwise_client.schemas.evaluations import Evaluation
from foldwise_client.terminal import printable

MOST_MODELS, MOST_METRICS, MOST_NOTES, MOST_CHARACTERS = 10, 4, 8, 1500
# An underscore inside a word is no emphasis. A colon or a dot can start a link, and a colon an emoji.
SPECIAL = re.compile(r"[\\`*\[\]|~$#]|(?<![^\W_])_|_(?![^\W_])|:(?=\S)|(?<=www)\.", re.IGNORECASE)
# Code hosts find mentions, addresses and issue numbers after unescaping, so an invisible joiner parts them.
ENTITIES = str.maketrans({"&": "&amp;", "<": "&lt;", ">": "&gt;", "@": "@\u2060", "#": "#\u2060"})


def markdown_of(evaluation: Evaluation, *, linked: bool) -> str:
    shown = display.Evaluation.model_construct(**dict(evaluation))
    title = f"### Foldwise: {_text(shown.request['target'])} in {_text(shown.dataset_name or '')}"
    footer = f"{shown.plan.rows_used:,} rows, {shown.plan.folds} folds by {shown.plan.distinct_partitions} repeats."
    footer += f" [Full report]({shown.links.report})" if linked and shown.links else f" Evaluation {shown.id}."
    return "\n\n".join([title, f"**Verdict:** {_prose(shown.summary)}", *_table(shown), *_notes(shown), footer]) + "\n"


def _table(evaluation: display.Evaluation) -> Iterator[str]:
    if not (rows := evaluation.rows()):
        return
    header, *body = (
        [_text(cell) for cell in row[: 4 + MOST_METRICS]] for row in [evaluation.headings(), *rows[:MOST_MODELS]]
    )
    lines = [header, ["--:", ":--", *["--:"] * (len(header) - 2)], *body]
    yield "\n".join(f"| {' | '.join(line)} |" for line in lines)
    yield f"{len(rows) - len(body)} more models are in the report. " * (len(rows) > len(body)) + _text(display.LEGEND)


def _notes(evaluation: display.Evaluation) -> Iterator[str]:
    if (result := evaluation.result) is None:
        return
    rules = result.gate.rules if result.gate else []
    notes = [f"- **Gate rule {'passed' if one.passed else 'failed'}:** {_prose(one.summary)}" for one in rules]
    warnings = [one for one in result.findings if one.severity == "warning"]
    notes += [f"- **Warning:** {_prose(one.message)} {_prose(one.remedy)}" for one in warnings[:MOST_NOTES]]
    notes += [f"- {len(warnings) - MOST_NOTES} more warnings are in the report."] * (len(warnings) > MOST_NOTES)
    if notes:
        yield "\n".join(notes)


def _prose(text: str) -> str:
    parts = CODE.split(text if len(text) <= MOST_CHARACTERS else f"{text[:MOST_CHARACTERS]}…")
    # Two code spans that touch would be read as one.
    return "".join(f"`{part}`" if at % 2 else _text(part) or " " for at, part in enumerate(parts))


def _text(text: str) -> str:
    return SPECIAL.sub(r"\\\g<0>", printable(text)).translate(ENTITIES)
