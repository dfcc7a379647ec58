"""Describes, for the OpenAPI document, the requests that the service sends to a webhook."""

from typing import Any

from foldwise.webhooks.service import TEST_EVENT
from foldwise_client.schemas.webhooks import EVENT_TYPES
from foldwise_client.webhooks import WebhookEvent

SENT_WHEN = {
    "evaluation.succeeded": "At least one model finished. This says nothing of who won: read `gate`.",
    "evaluation.failed": "No model finished, the work could not be run, or awaited predictions never came.",
    "evaluation.canceled": "The evaluation was canceled, or deleted before it ended.",
    "evaluation.awaiting_predictions": "The fits are done, and an external model's predictions are missing.",
    TEST_EVENT: "A test was asked for. Its `data.id` is the webhook's.",
}
HEADERS = {
    "webhook-id": "The same on every retry and replay of an event, so that duplicates can be dropped.",
    "webhook-timestamp": "When this attempt was sent, in seconds since 1970.",
    "webhook-signature": "As Standard Webhooks defines it. During a rotation there are two, with a space between.",
}
RESPONSES = {
    "2XX": {"description": "The event is delivered."},
    "410": {"description": "The webhook is disabled."},
    "default": {"description": "The event is sent again later."},
}


def describe_webhooks(document: dict[str, Any]) -> None:
    """Add an operation for each type of event, and the schema of their body."""
    event = WebhookEvent.model_json_schema(ref_template="#/components/schemas/{model}", mode="serialization")
    nested_schemas = event.pop("$defs")

    schemas = document["components"]["schemas"]
    for name, schema in {**nested_schemas, "WebhookEvent": event}.items():
        schemas.setdefault(name, schema)

    event_types = [*EVENT_TYPES, TEST_EVENT]
    document["webhooks"] = {event_type: {"post": _operation(event_type)} for event_type in event_types}


def _operation(event_type: str) -> dict[str, Any]:
    parameters = []
    for name, description in HEADERS.items():
        header = {"name": name, "in": "header", "required": True, "description": description}
        parameters.append(header | {"schema": {"type": "string"}})

    body = {"application/json": {"schema": {"$ref": "#/components/schemas/WebhookEvent"}}}
    return {
        "operationId": f"on_{event_type.replace('.', '_')}",
        # Under the routes' own tag, a client generator would write these over the routes.
        "tags": ["Events"],
        "summary": event_type,
        "description": SENT_WHEN[event_type],
        "parameters": parameters,
        "requestBody": {"required": True, "content": body},
        "responses": RESPONSES,
    }
