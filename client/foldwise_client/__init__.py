"""The Python client of Foldwise. Its names load on first use, so that the command line and workers start quickly."""

from importlib import import_module
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from foldwise_client.client import Client
    from foldwise_client.display import Evaluation
    from foldwise_client.errors import FoldwiseError
    from foldwise_client.external import External
    from foldwise_client.webhooks import WebhookEvent, verify_webhook

__all__ = ["Client", "Evaluation", "External", "FoldwiseError", "WebhookEvent", "verify_webhook"]

_MODULE_OF_NAME = {
    "Client": "foldwise_client.client",
    "Evaluation": "foldwise_client.display",
    "External": "foldwise_client.external",
    "FoldwiseError": "foldwise_client.errors",
    "WebhookEvent": "foldwise_client.webhooks",
    "verify_webhook": "foldwise_client.webhooks",
}


def __dir__() -> list[str]:
    return __all__


# Hidden from type checkers, which would otherwise accept any misspelt name.
if not TYPE_CHECKING:

    def __getattr__(name: str) -> Any:
        if name not in _MODULE_OF_NAME:
            raise AttributeError(f"module 'foldwise_client' has no attribute {name!r}")
        module = import_module(_MODULE_OF_NAME[name])
        return getattr(module, name)
