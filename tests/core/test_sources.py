"""Only `models/sources.py` knows which source of predictions a model has."""

import ast
from pathlib import Path

import pytest

import foldwise
import foldwise_workers


def lines_that_ask(code):
    """The lines that read `external`, other than from a source."""
    # Parsing is slow, and most files need none.
    if "external" not in code:
        return []
    lines = []
    for node in ast.walk(ast.parse(code)):
        is_read = isinstance(node, ast.Attribute) and node.attr == "external" and isinstance(node.ctx, ast.Load)
        if is_read and not ast.unparse(node.value).startswith("source"):
            lines.append(node.lineno)
    return lines


@pytest.mark.parametrize(
    ("code", "asks"), [("x = not model.external", True), ("Row(external=source_of(model).external)", False)]
)
def test_the_search_tells_asking_a_model_from_asking_its_source(code, asks):
    assert bool(lines_that_ask(code)) == asks


def test_no_module_but_the_sources_asks_whether_a_model_is_external():
    asking = []
    for package in (foldwise, foldwise_workers):
        for path in Path(package.__file__).parent.rglob("*.py"):
            if path.parts[-2:] != ("models", "sources.py"):
                asking += [f"{path.name}:{line}" for line in lines_that_ask(path.read_text())]

    assert not asking, " ".join(asking)
