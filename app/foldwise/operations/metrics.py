"""Prometheus metrics. Those of the queue, fits and deliveries come from the database, so they cover every worker."""

from collections.abc import Iterator
from datetime import datetime
from itertools import accumulate

from fastapi import APIRouter, Request, Response
from fastapi.responses import PlainTextResponse
from prometheus_client import CONTENT_TYPE_PLAIN_0_0_4, CollectorRegistry, ProcessCollector, generate_latest
from prometheus_client.core import CounterMetricFamily, GaugeMetricFamily, HistogramMetricFamily, Metric
from prometheus_client.registry import Collector
from prometheus_client.utils import floatToGoString
from sqlalchemy import func, select
from sqlalchemy.exc import SQLAlchemyError
from sqlalchemy.orm import Session

from foldwise.infra import counters
from foldwise.infra.database import Database, now
from foldwise.webhooks.deliveries import PENDING
from foldwise.webhooks.tables import DeliveryRow
from foldwise.work.heartbeats import alive
from foldwise.work.queue import QUEUED, RUNNING
from foldwise.work.tables import EvaluationRow, UnitRow
from foldwise_client.schemas.evaluations import BUSY, OPEN

router = APIRouter(tags=["Service"])

# Name: label, the values that are shown from the start, and help.
COUNTERS = {
    "evaluations_finished": ("status", ("succeeded", "failed", "canceled"), "Evaluations that have ended."),
    "model_failures": ("cause", (), "Models that failed."),
    "units_broken": ("cause", (), "Units that crashed, ran out of time or memory, or lost their storage."),
    "delivery_attempts": ("outcome", ("succeeded", "retried", "failed"), "Webhook attempts; failed means given up."),
}
HISTOGRAMS = {"fit_seconds": "One model on one fold.", "evaluation_seconds": "From submission to the end."}


@router.get("/metrics", response_class=PlainTextResponse)
def get_metrics(request: Request) -> Response:
    """In Prometheus's text format. No figure is labelled by project."""
    return Response(generate_latest(request.app.state.metrics), media_type=CONTENT_TYPE_PLAIN_0_0_4)


def registry(database: Database) -> CollectorRegistry:
    collectors = CollectorRegistry()
    collectors.register(FromDatabase(database))
    ProcessCollector(registry=collectors)
    return collectors


class FromDatabase(Collector):
    def __init__(self, database: Database) -> None:
        self._database = database

    def collect(self) -> list[Metric]:
        try:
            with self._database.read() as db:
                found = [*_backlog(db), *_history(db)]
        except SQLAlchemyError:
            found = []
        return [*found, _gauge("database_up", "Whether the database answered this scrape.", bool(found))]


def _gauge(name: str, text: str, value: float) -> Metric:
    return GaugeMetricFamily(f"foldwise_{name}", text, value=float(value))


def _backlog(db: Session) -> Iterator[Metric]:
    def age(oldest: datetime | None) -> float:
        return max((now(db) - oldest).total_seconds(), 0) if oldest else 0

    status = EvaluationRow.status
    counts = dict(db.execute(select(status, func.count()).where(status.in_(OPEN)).group_by(status)).all())
    evaluations = GaugeMetricFamily("foldwise_evaluations", "Evaluations that have not ended.", labels=["status"])
    for name in OPEN:
        evaluations.add_metric([name], counts.get(name, 0))
    yield evaluations

    fits = db.scalar(select(func.sum(EvaluationRow.fits_total - EvaluationRow.fits_done)).where(status.in_(BUSY)))
    yield _gauge("queue_depth", "Fits still to do in queued and running evaluations.", fits or 0)
    oldest = db.scalar(select(func.min(UnitRow.queued_at)).where(QUEUED))
    yield _gauge("queue_age_seconds", "How long the oldest queued work has waited.", age(oldest))
    yield _gauge("busy_slots", "Slots that hold a unit.", db.execute(select(func.count()).where(RUNNING)).scalar_one())

    workers, slots = alive(db)
    yield _gauge("workers", "Workers that have reported within a lease's time.", workers)
    yield _gauge("slots", "The slots of those workers.", slots)

    pending, oldest = db.execute(select(func.count(), func.min(DeliveryRow.created_at)).where(PENDING)).one()
    yield _gauge("deliveries_pending", "Webhook deliveries not yet accepted or given up.", pending)
    yield _gauge("delivery_age_seconds", "Age of the oldest pending delivery.", age(oldest))


def _history(db: Session) -> Iterator[Metric]:
    totals = counters.totals(db)
    for name, (label, always, text) in COUNTERS.items():
        counter = CounterMetricFamily(f"foldwise_{name}", text, labels=[label])
        for value, amount in (dict.fromkeys(always, 0.0) | totals[name]).items():
            counter.add_metric([value], amount)
        yield counter
    for name, text in HISTOGRAMS.items():
        counts = accumulate(totals[name].get(str(bound), 0) for bound in counters.BUCKETS)
        buckets = list(zip(map(floatToGoString, counters.BUCKETS), counts, strict=True))
        yield HistogramMetricFamily(f"foldwise_{name}", text, buckets=buckets, sum_value=totals[name].get("sum", 0))
