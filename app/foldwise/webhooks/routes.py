"""The routes under /v1/webhooks. A route's docstring is its description in /docs."""

from typing import Annotated

from fastapi import APIRouter, Body, Path, Response
from fastapi.concurrency import run_in_threadpool
from sqlalchemy import select
from sqlalchemy.orm import Session

from foldwise.infra.services import Services
from foldwise.web.context import Project, Service, owned
from foldwise.web.idempotency import IdempotentCall, IdempotentJSON, Outcome
from foldwise.web.paging import Paging
from foldwise.webhooks import service
from foldwise.webhooks.tables import DeliveryRow, WebhookRow
from foldwise_client.schemas.common import Page
from foldwise_client.schemas.webhooks import (
    Delivery,
    DeliveryStatus,
    RotationRequest,
    Webhook,
    WebhookRequest,
    WebhookWithSecret,
)

router = APIRouter(prefix="/v1/webhooks", tags=["Webhooks"])

# A reserved name, so that trying the example sends nothing to anyone.
EXAMPLE = {"url": "https://receiver.invalid/foldwise", "events": ["evaluation.succeeded", "evaluation.failed"]}
WebhookId = Annotated[str, Path(examples=["wh_from_its_creation"])]
DeliveryId = Annotated[str, Path(examples=["dl_from_the_test"])]


@router.post("", status_code=201)
async def create_webhook(
    body: Annotated[WebhookRequest, Body(examples=[EXAMPLE])],
    response: Response,
    services: Service,
    call: IdempotentJSON,
) -> WebhookWithSecret:
    """Receives the events of this project's evaluations from now on. Keep the `secret`: it is not shown again."""
    await service.check_request(services, body)
    webhook = await run_in_threadpool(_store_webhook, services, call, body)
    response.headers["Location"] = f"{services.settings.path_prefix}{router.prefix}/{webhook.id}"
    return webhook


def _store_webhook(services: Services, call: IdempotentCall, request: WebhookRequest) -> WebhookWithSecret:
    with services.database.write() as db:

        def create() -> Outcome:
            webhook = service.create(services, db, call.project, request)
            return {"id": webhook.id, "secret": webhook.secret}

        outcome = call.once(db, create)
        return _reply_with_secret(db, call.project, outcome)


@router.get("")
def list_webhooks(services: Service, project: Project, paging: Paging) -> Page[Webhook]:
    """Newest first."""
    query = select(WebhookRow).filter_by(project=project)
    with services.database.read() as db:
        return paging.newest_first(db, query, WebhookRow.id, service.webhook_view)


@router.get("/{webhook_id}")
def get_webhook(webhook_id: WebhookId, services: Service, project: Project) -> Webhook:
    with services.database.read() as db:
        webhook = owned(db, WebhookRow, project, webhook_id)
        return service.webhook_view(webhook)


@router.post("/{webhook_id}/rotate")
def rotate_webhook_secret(
    webhook_id: WebhookId,
    services: Service,
    call: IdempotentJSON,
    body: Annotated[RotationRequest | None, Body(examples=[{"overlap_seconds": 3600}])] = None,
) -> WebhookWithSecret:
    """A new secret. For a day, unless the body says otherwise, deliveries also carry the old one's signature."""
    rotation = body or RotationRequest.model_validate({})
    with services.database.write() as db:

        def rotate() -> Outcome:
            webhook = owned(db, WebhookRow, call.project, webhook_id, lock=True)
            secret = service.rotate_secret(db, webhook, rotation.overlap_seconds)
            return {"id": webhook.id, "secret": secret}

        outcome = call.once(db, rotate)
        return _reply_with_secret(db, call.project, outcome)


@router.post("/{webhook_id}/enable")
def enable_webhook(webhook_id: WebhookId, services: Service, call: IdempotentJSON) -> Webhook:
    """Undoes the disabling that a 410 from the receiver causes."""
    with services.database.write() as db:

        def enable() -> Outcome:
            webhook = owned(db, WebhookRow, call.project, webhook_id, lock=True)
            webhook.status = "enabled"
            return {"id": webhook.id}

        outcome = call.once(db, enable)
        return service.webhook_view(owned(db, WebhookRow, call.project, outcome["id"]))


@router.post("/{webhook_id}/test", status_code=202)
def test_webhook(webhook_id: WebhookId, services: Service, call: IdempotentJSON) -> Delivery:
    """Queues a `webhook.test` event, signed and retried like any other."""
    with services.database.write() as db:

        def send_test() -> Outcome:
            webhook = owned(db, WebhookRow, call.project, webhook_id, lock=True)
            return {"id": service.send_test(services, db, webhook)}

        outcome = call.once(db, send_test)
        return _reply_with_delivery(db, call.project, outcome)


@router.get("/{webhook_id}/deliveries")
def list_deliveries(
    webhook_id: WebhookId, services: Service, project: Project, paging: Paging, status: DeliveryStatus | None = None
) -> Page[Delivery]:
    """Newest first, each with its attempts. They are kept for 30 days."""
    with services.database.read() as db:
        webhook = owned(db, WebhookRow, project, webhook_id)
        query = select(DeliveryRow).filter_by(webhook_id=webhook.id)
        if status is not None:
            query = query.filter_by(status=status)
        return paging.newest_first(db, query, DeliveryRow.id, service.delivery_view)


@router.get("/{webhook_id}/deliveries/{delivery_id}")
def get_delivery(webhook_id: WebhookId, delivery_id: DeliveryId, services: Service, project: Project) -> Delivery:
    with services.database.read() as db:
        webhook = owned(db, WebhookRow, project, webhook_id)
        delivery = service.delivery_of(db, webhook, delivery_id)
        return service.delivery_view(delivery)


@router.post("/{webhook_id}/deliveries/{delivery_id}/replay", status_code=202)
def replay_delivery(
    webhook_id: WebhookId, delivery_id: DeliveryId, services: Service, call: IdempotentJSON
) -> Delivery:
    """Queues a new delivery of the same body, under the same event id."""
    with services.database.write() as db:

        def replay() -> Outcome:
            webhook = owned(db, WebhookRow, call.project, webhook_id, lock=True)
            return {"id": service.replay(services, db, webhook, delivery_id)}

        outcome = call.once(db, replay)
        return _reply_with_delivery(db, call.project, outcome)


@router.delete("/{webhook_id}", status_code=204)
def delete_webhook(webhook_id: WebhookId, services: Service, project: Project) -> None:
    """Its deliveries go with it, sent or not."""
    with services.database.write() as db:
        webhook = owned(db, WebhookRow, project, webhook_id, lock=True)
        db.delete(webhook)


def _reply_with_secret(db: Session, project: str, outcome: Outcome) -> WebhookWithSecret:
    """Show the webhook with its secret. A retry gets that too, since its caller never saw the first reply."""
    db.flush()
    row = owned(db, WebhookRow, project, outcome["id"])
    webhook = service.webhook_view(row)
    return WebhookWithSecret(**webhook.model_dump(), secret=outcome["secret"])


def _reply_with_delivery(db: Session, project: str, outcome: Outcome) -> Delivery:
    db.flush()
    delivery = owned(db, DeliveryRow, project, outcome["id"])
    return service.delivery_view(delivery)
