"""Symmetric signatures, as the Standard Webhooks specification defines them."""

import hmac
from base64 import b64decode, b64encode
from collections.abc import Sequence
from secrets import token_bytes

PREFIX = "whsec_"


def new_secret() -> str:
    return PREFIX + b64encode(token_bytes(32)).decode()


def signed_headers(secrets: Sequence[str], event_id: str, timestamp: int, body: str) -> dict[str, str]:
    """One signature for each secret, so that a receiver may hold either during a rotation."""
    content = f"{event_id}.{timestamp}.{body}".encode()
    digests = [hmac.digest(b64decode(secret.removeprefix(PREFIX)), content, "sha256") for secret in secrets]
    return {
        "webhook-id": event_id,
        "webhook-timestamp": str(timestamp),
        "webhook-signature": " ".join(f"v1,{b64encode(digest).decode()}" for digest in digests),
    }
