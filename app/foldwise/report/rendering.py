"""The templates. Pages escape every value; the script takes values only through `literal`."""

import re
from base64 import b64encode
from dataclasses import dataclass
from functools import partial
from hashlib import sha256
from importlib.resources import files
from pprint import pformat
from typing import Self
from urllib.parse import quote

from fastapi import Request
from jinja2 import Environment, PackageLoader, StrictUndefined, select_autoescape
from markupsafe import Markup, escape

from foldwise.web.addresses import PAGES, is_browser, route_path
from foldwise_client.digits import Digits, figure, p_text

FOLLOW = (files("foldwise.report") / "templates" / "follow.js").read_text(encoding="utf-8")
PAGE_HEADERS = {
    "Content-Security-Policy": "default-src 'none'; style-src 'unsafe-inline'; img-src data:; base-uri 'none'; "
    f"script-src 'sha256-{b64encode(sha256(FOLLOW.encode()).digest()).decode()}'; "
    "connect-src 'self'; form-action 'self'",
    "Referrer-Policy": "same-origin",
    "Cache-Control": "no-store",
}
# How messages mark a field or a command.
CODE = re.compile(r"`([\w.:= -]+)`")


@dataclass(frozen=True)
class Site:
    """Who is looking at a page. A shared link and a saved report get no links or forms that they could not use."""

    root: str
    project: str | None
    signed_in: bool
    may_write: bool
    everything: str | None
    """The address of this page with nothing left out."""

    @classmethod
    def of(cls, request: Request) -> Self:
        live = is_browser(request) or PAGES.fullmatch(route_path(request.scope))
        project, key = getattr(request.state, "project", None) if live else None, getattr(request.state, "key", None)
        everything = f"?{request.url.include_query_params(full='true').query}" if live else None
        may_write = project is not None and not (key and key.read_only)
        return cls(request.scope["root_path"], project, key is not None, may_write, everything)


def _prose(text: str) -> Markup:
    return Markup(CODE.sub(r"<code>\1</code>", escape(text)))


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
TEMPLATES.globals |= {"Digits": Digits, "FOLLOW": Markup(FOLLOW)}
TEMPLATES.filters |= {
    "literal": partial(pformat, width=110, compact=True, sort_dicts=False),
    "steps": _steps,
    "prose": _prose,
    "in_path": partial(quote, safe=""),
    "moment": "{:%Y-%m-%d %H:%M UTC}".format,
    "figure": figure,
    "p_text": p_text,
    "thousands": "{:,.0f}".format,
    "percent": "{:.0%}".format,
    "settings": lambda params: ", ".join(
        f"{name}={value:.4g}" if isinstance(value, float) else f"{name}={value}" for name, value in params.items()
    ),
}
