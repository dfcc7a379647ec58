"""Finds the code in a message. The service puts fields between backticks, but a user's backticks are only text."""

import re
from collections.abc import Collection, Iterator
from typing import NamedTuple

from foldwise_client.schemas.evaluations import Evaluation

CODE_SPAN = r"`(?P<code>[\w.:= -]+)`"
# Messages give columns, labels and cells as Python writes strings. A quote that follows a word is an apostrophe.
QUOTED_TEXT = r"""(?<![^\s(\[{=])(?:'(?:[^'\\]|\\.)*'|"(?:[^"\\]|\\.)*")(?!\w)"""


class Piece(NamedTuple):
    text: str
    is_code: bool


def pieces_of(message: str, names: Collection[str] = ()) -> Iterator[Piece]:
    """Cut a message into plain text and code, by turns. Quoted text, and any of these `names`, stays as typed."""
    longest_first = sorted(names, key=len, reverse=True)
    patterns = [re.escape(name) for name in longest_first]
    patterns += [QUOTED_TEXT, CODE_SPAN]

    start = 0
    for match in re.finditer("|".join(patterns), message):
        if match["code"]:
            yield Piece(message[start : match.start()], is_code=False)
            yield Piece(match["code"], is_code=True)
            start = match.end()
    yield Piece(message[start:], is_code=False)


def names_with_backticks(evaluation: Evaluation) -> list[str]:
    """List the names of models that could be taken for code, since messages do not put those in quotes."""
    return [model["name"] for model in evaluation.request["models"] if "`" in model["name"]]
