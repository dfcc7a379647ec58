from collections.abc import Callable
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
    await service.check(services, body)

    def create(db: Session) -> Outcome:
        row = service.create(services, db, call.project, body)
        return {"id": row.id, "secret": row.secret}

    webhook = await run_in_threadpool(_with_secret, services, call, create)
    response.headers["Location"] = f"{services.settings.path_prefix}{router.prefix}/{webhook.id}"
    return webhook


@router.get("")
def list_webhooks(services: Service, project: Project, paging: Paging) -> Page[Webhook]:
    """Newest first."""
    with services.database.read() as db:
        return paging.newest_first(db, select(WebhookRow).filter_by(project=project), WebhookRow.id, service.view)


@router.get("/{webhook_id}")
def get_webhook(webhook_id: WebhookId, services: Service, project: Project) -> Webhook:
    with services.database.read() as db:
        return service.view(owned(db, WebhookRow, project, webhook_id))


@router.post("/{webhook_id}/rotate")
def rotate_webhook_secret(
    webhook_id: WebhookId,
    services: Service,
    call: IdempotentJSON,
    body: Annotated[RotationRequest | None, Body(examples=[{"overlap_seconds": 3600}])] = None,
) -> WebhookWithSecret:
    """A new secret. For a day, unless the body says otherwise, deliveries also carry the old one's signature."""
    overlap = (body or RotationRequest.model_validate({})).overlap_seconds

    def rotate(db: Session) -> Outcome:
        row = owned(db, WebhookRow, call.project, webhook_id, lock=True)
        return {"id": row.id, "secret": service.rotate(db, row, overlap)}

    return _with_secret(services, call, rotate)


@router.post("/{webhook_id}/enable")
def enable_webhook(webhook_id: WebhookId, services: Service, call: IdempotentJSON) -> Webhook:
    """Undoes the disabling that a 410 from the receiver causes."""
    with services.database.write() as db:

        def enable() -> Outcome:
            owned(db, WebhookRow, call.project, webhook_id, lock=True).status = "enabled"
            return {"id": webhook_id}

        return service.view(owned(db, WebhookRow, call.project, call.once(db, enable)["id"]))


@router.post("/{webhook_id}/test", status_code=202)
def test_webhook(webhook_id: WebhookId, services: Service, call: IdempotentJSON) -> Delivery:
    """Queues a `webhook.test` event, signed and retried like any other."""
    return _queued(services, call, webhook_id, lambda db, row: service.send_test(services, db, row))


@router.get("/{webhook_id}/deliveries")
def list_deliveries(
    webhook_id: WebhookId, services: Service, project: Project, paging: Paging, status: DeliveryStatus | None = None
) -> Page[Delivery]:
    """Newest first, each with its attempts. They are kept for 30 days."""
    with services.database.read() as db:
        query = select(DeliveryRow).filter_by(webhook_id=owned(db, WebhookRow, project, webhook_id).id)
        query = query.filter_by(status=status) if status else query
        return paging.newest_first(db, query, DeliveryRow.id, service.delivery_view)


@router.get("/{webhook_id}/deliveries/{delivery_id}")
def get_delivery(webhook_id: WebhookId, delivery_id: DeliveryId, services: Service, project: Project) -> Delivery:
    with services.database.read() as db:
        return service.delivery_view(service.delivery_of(db, owned(db, WebhookRow, project, webhook_id), delivery_id))


@router.post("/{webhook_id}/deliveries/{delivery_id}/replay", status_code=202)
def replay_delivery(
    webhook_id: WebhookId, delivery_id: DeliveryId, services: Service, call: IdempotentJSON
) -> Delivery:
    """Queues a new delivery of the same body, under the same event id."""
    return _queued(services, call, webhook_id, lambda db, row: service.replay(services, db, row, delivery_id))


@router.delete("/{webhook_id}", status_code=204)
def delete_webhook(webhook_id: WebhookId, services: Service, project: Project) -> None:
    """Its deliveries go with it, sent or not."""
    with services.database.write() as db:
        db.delete(owned(db, WebhookRow, project, webhook_id, lock=True))


def _with_secret(services: Services, call: IdempotentCall, act: Callable[[Session], Outcome]) -> WebhookWithSecret:
    """The webhook with its secret. A retry gets that too, since its caller never saw the first reply."""
    with services.database.write() as db:
        outcome = call.once(db, lambda: act(db))
        db.flush()
        webhook = service.view(owned(db, WebhookRow, call.project, outcome["id"]))
        return WebhookWithSecret(**webhook.model_dump(), secret=outcome["secret"])


def _queued(
    services: Services, call: IdempotentCall, webhook_id: str, act: Callable[[Session, WebhookRow], str]
) -> Delivery:
    with services.database.write() as db:
        outcome = call.once(db, lambda: {"id": act(db, owned(db, WebhookRow, call.project, webhook_id, lock=True))})
        db.flush()
        return service.delivery_view(owned(db, DeliveryRow, call.project, outcome["id"]))
