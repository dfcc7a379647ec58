"""Writes a fitted model as a skops file. All use of skops's private modules is here.

skops would lose the keyword arguments of a `methodcaller`, and cannot store pandas's own moments and durations. A
shipped model holds all three, so they are written as calls that any skops can load without help.
"""

import io
import operator
from functools import cache, partial
from typing import Any
from zipfile import ZIP_DEFLATED, ZipFile

import pandas as pd

# skops passes over any further file in the archive.
NOTE_NAME = "fitted_model.json"
FASTEST_COMPRESSION = 1


def to_skops(model: Any) -> bytes:
    import skops.io

    _teach_skops()
    content: bytes = skops.io.dumps(model, compression=ZIP_DEFLATED, compresslevel=FASTEST_COMPRESSION)
    return content


def types_to_trust(content: bytes) -> list[str]:
    """List the types in a file that skops loads only when it is told to trust them."""
    import skops.io

    return list(skops.io.get_untrusted_types(data=content))


def from_skops(content: bytes, trusted: list[str]) -> Any:
    """Load a file that `to_skops` has just written. No file from anywhere else may be given to this."""
    import skops.io

    return skops.io.loads(content, trusted=trusted)


def with_note(content: bytes, note: str) -> bytes:
    """Add a text to the archive, for whoever has only the file."""
    file = io.BytesIO(content)
    with ZipFile(file, "a") as archive:
        archive.writestr(NOTE_NAME, note)
    return file.getvalue()


@cache
def _teach_skops() -> None:
    from skops.io._utils import _get_state

    _get_state.register(operator.methodcaller, _methodcaller_state)
    _get_state.register(pd.Timestamp, _timestamp_state)
    _get_state.register(pd.Timedelta, _timedelta_state)


def _methodcaller_state(caller: Any, context: Any) -> dict[str, Any]:
    from skops.io._general import operator_func_get_state

    constructor, args = caller.__reduce__()
    if not isinstance(constructor, partial):
        return dict(operator_func_get_state(caller, context))
    # The partial holds the method's name and the keyword arguments.
    return _call_state("operator", "call", (constructor, *args), context)


def _timestamp_state(moment: Any, context: Any) -> dict[str, Any]:
    return _call_state("pandas", "Timestamp", (moment.isoformat(),), context)


def _timedelta_state(duration: Any, context: Any) -> dict[str, Any]:
    return _call_state("pandas", "Timedelta", (duration.isoformat(),), context)


def _call_state(module: str, name: str, args: tuple[Any, ...], context: Any) -> dict[str, Any]:
    """Describe an object as the result of a call with positional arguments."""
    from skops.io._utils import get_state

    return {
        "__class__": name,
        "__module__": module,
        "__loader__": "ConstructorFromReduceNode",
        "content": get_state(args, context),
    }
