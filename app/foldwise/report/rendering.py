"""The templates. Pages escape every value; the script takes values only through `literal`."""

from functools import partial
from pprint import pformat

from jinja2 import Environment, PackageLoader, StrictUndefined, select_autoescape

from foldwise_client.digits import Digits, figure, p_text


def _steps(tree: object) -> str:
    """The classes of a caller's pipeline, nested as they are there."""
    if isinstance(tree, dict) and "class" in tree:
        inside = _steps(tree.get("params"))
        return f"{tree['class']}({inside})" if inside else str(tree["class"])
    items = tree.values() if isinstance(tree, dict) else tree if isinstance(tree, list) else []
    return ", ".join(filter(None, map(_steps, items)))


TEMPLATES = Environment(
    loader=PackageLoader("foldwise.report"),
    autoescape=select_autoescape(["html"]),
    undefined=StrictUndefined,
    trim_blocks=True,
    lstrip_blocks=True,
    keep_trailing_newline=True,
)
TEMPLATES.globals["Digits"] = Digits
TEMPLATES.filters |= {
    "literal": partial(pformat, width=110, compact=True, sort_dicts=False),
    "steps": _steps,
    "figure": figure,
    "p_text": p_text,
    "thousands": "{:,.0f}".format,
    "percent": "{:.0%}".format,
    "settings": lambda params: ", ".join(
        f"{name}={value:.4g}" if isinstance(value, float) else f"{name}={value}" for name, value in params.items()
    ),
}
