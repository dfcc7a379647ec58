"""Foldwise. The names here are those of the Python client, `foldwise_client`."""

from typing import TYPE_CHECKING

import foldwise_client

__all__ = ["Client", "Evaluation", "External", "FoldwiseError", "WebhookEvent", "verify_webhook"]

if TYPE_CHECKING:
    from foldwise_client import Client, Evaluation, External, FoldwiseError, WebhookEvent, verify_webhook
else:
    # These load each name on first use, so that the command line and workers start quickly.
    __getattr__ = foldwise_client.__getattr__
    __dir__ = foldwise_client.__dir__
