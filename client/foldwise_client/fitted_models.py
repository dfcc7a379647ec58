"""Loads the fitted model that a service has saved. A file that holds a type from an unknown library is refused."""

from collections.abc import Collection
from importlib import import_module
from typing import Any

from foldwise_client.errors import Invalid, listed

# A model's own libraries are those of the catalogue. It may also hold any type of these.
DATA_LIBRARIES = ("numpy", "pandas", "scipy")
PYTHON_TYPES = (
    "collections.OrderedDict",
    "collections.defaultdict",
    "functools.partial",
    "operator.attrgetter",
    "operator.call",
    "operator.itemgetter",
    "operator.methodcaller",
)


def load_fitted_model(content: bytes, libraries: Collection[str]) -> Any:
    """Load a skops file. `libraries` are those that the service's estimators come from."""
    try:
        skops = import_module("skops.io")
    except ImportError:
        raise Invalid("missing_library", "A fitted model needs skops.", remedy="Install it.") from None

    types = skops.get_untrusted_types(data=content)
    unknown_types = [name for name in types if not _is_known(name, libraries)]
    if unknown_types:
        message = f"The model holds types that this client does not know: {listed(unknown_types)}."
        remedy = "Download it with save_model, and load it with skops if you trust them."
        raise Invalid("unknown_estimator", message, remedy=remedy)

    try:
        return skops.loads(content, trusted=types)
    except ImportError as error:
        raise Invalid("missing_library", f"The model needs {error.name}.", remedy="Install it.") from None


def _is_known(name: str, libraries: Collection[str]) -> bool:
    library = name.partition(".")[0]
    return name in PYTHON_TYPES or library in DATA_LIBRARIES or library in libraries
