"""Writes a tree of calls as Python source, for the script that reproduces an evaluation."""

import keyword
import math
from dataclasses import replace
from typing import Any

from foldwise.core.models.libraries.tree import FromTraining, Importable, Node, walk

LONGEST_LINE = 100
INDENT = "    "


def source(value: Any, indent: str = "") -> str:
    """Write Python that builds the value, given a `training`. Whatever a caller wrote appears only as a literal."""
    deeper = indent + INDENT
    match value:
        case Node(gives_frames=True):
            return source(replace(value, gives_frames=False), indent) + ".set_output(transform='pandas')"
        case Node():
            arguments = [source(item, deeper) for item in value.args]
            arguments += [_keyword_argument(name, source(item, deeper)) for name, item in value.params.items()]
            return _bracketed(f"{source(value.cls)}(", arguments, ")", indent)
        case Importable():
            return value.alias or value.name
        case FromTraining(args=None):
            return f"training.{value.name}"
        case FromTraining():
            arguments = [source(item) for item in value.args or ()]
            return f"training.{value.name}({', '.join(arguments)})"
        case list():
            return _bracketed("[", [source(item, deeper) for item in value], "]", indent)
        case tuple():
            closing = ",)" if len(value) == 1 else ")"
            return _bracketed("(", [source(item, deeper) for item in value], closing, indent)
        case dict():
            entries = [f"{name!r}: {source(item, deeper)}" for name, item in value.items()]
            return _bracketed("{", entries, "}", indent)
        case float() if not math.isfinite(value):
            return f"float('{value}')"
    return repr(value)


def imports_of(value: Any) -> list[str]:
    """Write the import statements that the source of a value needs."""
    statements = set()
    for part in walk(value):
        # The script holds a copy of the service's own classes.
        if not isinstance(part, Importable) or part.library in ("builtins", "foldwise"):
            continue
        statement = f"from {part.module} import {part.name}"
        if part.alias:
            statement += f" as {part.alias}"
        if part.enabled_by:
            statement = f"import {part.enabled_by}\n{statement}"
        statements.add(statement)
    return sorted(statements)


def _keyword_argument(name: str, value: str) -> str:
    # The boosting libraries have a parameter called `lambda`, and a scorer's keywords are the caller's own text.
    if keyword.iskeyword(name) or not name.isidentifier():
        return f"**{{{name!r}: {value}}}"
    return f"{name}={value}"


def _bracketed(opening: str, items: list[str], closing: str, indent: str) -> str:
    """Put the items on one line if they fit, or else on a line each."""
    line = opening + ", ".join(items) + closing
    if "\n" not in line and len(indent) + len(line) < LONGEST_LINE:
        return line

    lines = "".join(f"\n{indent}{INDENT}{item}," for item in items)
    return f"{opening}{lines}\n{indent}{closing[-1]}"
