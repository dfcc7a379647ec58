"""The Python client of Foldwise. Its names load on first use, so that the command line and workers start quickly."""

from importlib import import_module
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from foldwise.client.client import Client
    from foldwise.client.display import Evaluation
    from foldwise.client.external import External
    from foldwise.client.webhooks import WebhookEvent, verify_webhook
    from foldwise.errors import FoldwiseError

__all__ = ["Client", "Evaluation", "External", "FoldwiseError", "WebhookEvent", "verify_webhook"]

_MODULES = {
    "Client": "foldwise.client.client",
    "Evaluation": "foldwise.client.display",
    "External": "foldwise.client.external",
    "FoldwiseError": "foldwise.errors",
    "WebhookEvent": "foldwise.client.webhooks",
    "verify_webhook": "foldwise.client.webhooks",
}


def __dir__() -> list[str]:
    return __all__


# Hidden from type checkers, which would otherwise accept any misspelt name.
if not TYPE_CHECKING:

    def __getattr__(name: str) -> Any:
        if name not in _MODULES:
            raise AttributeError(f"module 'foldwise' has no attribute {name!r}")
        return getattr(import_module(_MODULES[name]), name)
