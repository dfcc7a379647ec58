"""Gives scikit-learn ready answers to what it asks about a numpy array, such as whether it is a data frame.

It asks many times in each fit, and finding the answers takes a tenth of a small fit's time. They never vary, and no
number depends on how they are found. The functions that ask are private, so only known versions get the answers.
"""

from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager
from functools import cache, partial
from importlib import import_module
from typing import Any

import numpy as np

from foldwise.core.data.arrays import Array
from foldwise.core.models.libraries import sklearn_private

Function = Callable[..., Any]
Answer = Callable[[Array], object]

# What each function gives for one numpy array, by its module and name.
ANSWERS: dict[tuple[str, str], Answer] = {
    ("sklearn.utils.validation", "_nw_into_df_or_series"): lambda array: False,
    ("sklearn.utils.validation", "_get_feature_names"): lambda array: None,
    ("sklearn.utils._array_api", "_remove_non_arrays"): lambda array: [array],
    ("sklearn.utils._array_api", "device"): lambda array: None,
    ("sklearn.linear_model._linear_loss", "move_to"): lambda array: array,
}
# This one reads the signature of `np.unique` at every call.
ARGUMENTS_OF_UNIQUE = ("sklearn.externals.array_api_compat.common._aliases", "_unique_kwargs")


@contextmanager
def arrays_known_at_once() -> Iterator[None]:
    """Put the ready answers in place, and take them out again afterwards."""
    with ExitStack() as stack:
        if sklearn_private.KNOWN_VERSION:
            for (module, name), answer in ANSWERS.items():
                _wrap(stack, module, name, partial(_answering, answer))
            _wrap(stack, *ARGUMENTS_OF_UNIQUE, cache)
        yield


def _wrap(stack: ExitStack, module_name: str, name: str, wrapper: Callable[[Function], Function]) -> None:
    """Wrap a module's function until the stack closes."""
    module = import_module(module_name)
    # Version 1.8 asks fewer questions.
    if hasattr(module, name):
        original = getattr(module, name)
        stack.callback(setattr, module, name, original)
        setattr(module, name, wrapper(original))


def _answering(answer: Answer, original: Function) -> Function:
    """Make a function that has the answer for one numpy array, and leaves any other call to the original."""

    def answered(*args: Any, **kwargs: Any) -> Any:
        is_one_array = len(args) == 1 and type(args[0]) is np.ndarray
        return answer(args[0]) if is_one_array else original(*args, **kwargs)

    return answered
