"""The Jinja environment of the reports and the script, and the headers that a page is sent with.

A page escapes every value. The script is not HTML, so it takes values only through the `literal` filter.
"""

import math
from base64 import b64encode
from hashlib import sha256
from importlib.resources import files

from jinja2 import Environment, PackageLoader, StrictUndefined, select_autoescape
from markupsafe import Markup

from foldwise.core.models.sources import source_of
from foldwise.report.filters import FILTERS
from foldwise_client.digits import Digits

# This keeps a page up to date while work is running. It is the only script that a page may run.
FOLLOW_SCRIPT = files("foldwise.report").joinpath("templates", "follow.js").read_text(encoding="utf-8")


def _content_security_policy() -> str:
    script_digest = sha256(FOLLOW_SCRIPT.encode()).digest()
    script_hash = b64encode(script_digest).decode()
    rules = [
        "default-src 'none'",
        "style-src 'unsafe-inline'",
        "img-src data:",
        "base-uri 'none'",
        f"script-src 'sha256-{script_hash}'",
        "connect-src 'self'",
        "form-action 'self'",
    ]
    return "; ".join(rules)


PAGE_HEADERS = {
    "Content-Security-Policy": _content_security_policy(),
    "Referrer-Policy": "same-origin",
    "Cache-Control": "no-store",
}

TEMPLATES = Environment(
    loader=PackageLoader("foldwise.report"),
    autoescape=select_autoescape(["html"]),
    undefined=StrictUndefined,
    trim_blocks=True,
    lstrip_blocks=True,
    keep_trailing_newline=True,
)
TEMPLATES.filters.update(FILTERS)
TEMPLATES.globals.update(Digits=Digits, FOLLOW_SCRIPT=Markup(FOLLOW_SCRIPT), INFINITY=math.inf, source_of=source_of)
