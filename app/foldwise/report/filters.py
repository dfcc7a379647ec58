"""The filters with which templates turn values into text."""

from collections.abc import Callable, Mapping
from datetime import datetime
from pprint import pformat
from urllib.parse import quote

from jinja2 import pass_context
from jinja2.runtime import Context
from markupsafe import Markup, escape

from foldwise.report.changes import change_in_words, values_in_words
from foldwise.report.code_spans import pieces_of
from foldwise_client.digits import figure, p_text


@pass_context
def prose(context: Context, message: str) -> Markup:
    """Escape a message for HTML, and set its code as code. A template's `names_as_typed` are never taken for code."""
    html = Markup()
    for piece in pieces_of(message, context.get("names_as_typed", ())):
        html += Markup("<code>{}</code>").format(piece.text) if piece.is_code else escape(piece.text)
    return html


def literal(value: object) -> str:
    """Write a value as a Python literal."""
    return pformat(value, width=110, compact=True, sort_dicts=False)


def steps(tree: object) -> str:
    """Outline a caller's pipeline by its classes, as in `Pipeline(StandardScaler, Ridge)`."""
    if isinstance(tree, list):
        outlines = [steps(branch) for branch in tree]
        return ", ".join(outline for outline in outlines if outline)
    if not isinstance(tree, dict):
        return ""
    if "class" not in tree:
        return steps(list(tree.values()))

    class_name = str(tree["class"])
    inner_steps = steps(tree.get("params"))
    return f"{class_name}({inner_steps})" if inner_steps else class_name


def settings(params: Mapping[str, object]) -> str:
    """List parameters as in `alpha=0.3333, solver=svd`."""
    pairs = []
    for name, value in params.items():
        text = f"{value:.4g}" if isinstance(value, float) else str(value)
        pairs.append(f"{name}={text}")
    return ", ".join(pairs)


def in_path(name: str) -> str:
    """Quote a name for use as one segment of a URL's path."""
    return quote(name, safe="")


def moment(time: datetime) -> str:
    return f"{time:%Y-%m-%d %H:%M} UTC"


def thousands(number: float) -> str:
    return f"{number:,.0f}"


def percent(share: float) -> str:
    return f"{share:.0%}"


def counted(number: float, noun: str) -> str:
    """Put a number before a noun, as in "1 fold" and "1,000 folds"."""
    ending = "" if number == 1 else "s"
    return f"{thousands(number)} {noun}{ending}"


FILTERS: dict[str, Callable[..., str]] = {
    "change_in_words": change_in_words,
    "counted": counted,
    "figure": figure,
    "in_path": in_path,
    "literal": literal,
    "moment": moment,
    "p_text": p_text,
    "percent": percent,
    "prose": prose,
    "settings": settings,
    "steps": steps,
    "thousands": thousands,
    "values_in_words": values_in_words,
}
