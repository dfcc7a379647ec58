"""Prometheus metrics. Those of the queue, fits and deliveries come from the database, so they cover every worker."""

import math
from collections.abc import Iterator
from datetime import datetime
from typing import NamedTuple

from fastapi import APIRouter, Request, Response
from fastapi.responses import PlainTextResponse
from prometheus_client import CONTENT_TYPE_PLAIN_0_0_4, CollectorRegistry, ProcessCollector, generate_latest
from prometheus_client.core import CounterMetricFamily, GaugeMetricFamily, HistogramMetricFamily, Metric
from prometheus_client.registry import Collector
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


class CounterDescription(NamedTuple):
    help_text: str
    label_name: str
    initial_labels: tuple[str, ...] = ()
    """These are shown as zero before anything has been counted."""


COUNTERS = {
    "evaluations_finished": CounterDescription(
        "Evaluations that have ended.", label_name="status", initial_labels=("succeeded", "failed", "canceled")
    ),
    "model_failures": CounterDescription("Models that failed.", label_name="cause"),
    "units_broken": CounterDescription(
        "Units that crashed, ran out of time or memory, or lost their storage.", label_name="cause"
    ),
    "delivery_attempts": CounterDescription(
        "Webhook attempts; failed means given up.",
        label_name="outcome",
        initial_labels=("succeeded", "retried", "failed"),
    ),
}
HISTOGRAMS = {"fit_seconds": "One model on one fold.", "evaluation_seconds": "From submission to the end."}


@router.get("/metrics", response_class=PlainTextResponse)
def get_metrics(request: Request) -> Response:
    """In Prometheus's text format. No figure is labelled by project."""
    return Response(generate_latest(request.app.state.metrics), media_type=CONTENT_TYPE_PLAIN_0_0_4)


def registry(database: Database) -> CollectorRegistry:
    """Makes the registry that `/metrics` shows, with the database's figures and this process's own."""
    collectors = CollectorRegistry()
    collectors.register(DatabaseCollector(database))
    ProcessCollector(registry=collectors)
    return collectors


class DatabaseCollector(Collector):
    """Reads the figures from the database at each scrape. If the database is down, it reports only that."""

    def __init__(self, database: Database) -> None:
        self._database = database

    def collect(self) -> list[Metric]:
        try:
            with self._database.read() as db:
                metrics = [
                    _open_evaluations(db),
                    *_queue_gauges(db),
                    *_worker_gauges(db),
                    *_delivery_gauges(db),
                    *_counters_and_histograms(db),
                ]
        except SQLAlchemyError:
            return [_database_up(False)]
        return [*metrics, _database_up(True)]


def _database_up(answered: bool) -> Metric:
    return _gauge("database_up", "Whether the database answered this scrape.", answered)


def _open_evaluations(db: Session) -> Metric:
    status = EvaluationRow.status
    query = select(status, func.count()).where(status.in_(OPEN)).group_by(status)
    counts = dict(db.execute(query).all())

    gauge = GaugeMetricFamily("foldwise_evaluations", "Evaluations that have not ended.", labels=["status"])
    for open_status in OPEN:
        gauge.add_metric([open_status], counts.get(open_status, 0))
    return gauge


def _queue_gauges(db: Session) -> Iterator[Metric]:
    total_fits_left = func.sum(EvaluationRow.fits_total - EvaluationRow.fits_done)
    is_busy = EvaluationRow.status.in_(BUSY)
    depth = db.scalar(select(total_fits_left).where(is_busy))
    yield _gauge("queue_depth", "Fits still to do in queued and running evaluations.", depth or 0)

    first_queued_at = db.scalar(select(func.min(UnitRow.queued_at)).where(QUEUED))
    yield _gauge("queue_age_seconds", "How long the oldest queued work has waited.", _age(db, first_queued_at))

    running_units = db.execute(select(func.count()).where(RUNNING)).scalar_one()
    yield _gauge("busy_slots", "Slots that hold a unit.", running_units)


def _worker_gauges(db: Session) -> Iterator[Metric]:
    workers, slots = alive(db)
    yield _gauge("workers", "Workers that have reported within a lease's time.", workers)
    yield _gauge("slots", "The slots of those workers.", slots)


def _delivery_gauges(db: Session) -> Iterator[Metric]:
    query = select(func.count(), func.min(DeliveryRow.created_at)).where(PENDING)
    pending, first_created_at = db.execute(query).one()
    yield _gauge("deliveries_pending", "Webhook deliveries not yet accepted or given up.", pending)
    yield _gauge("delivery_age_seconds", "Age of the oldest pending delivery.", _age(db, first_created_at))


def _counters_and_histograms(db: Session) -> Iterator[Metric]:
    totals = counters.totals(db)
    for name, description in COUNTERS.items():
        yield _counter(name, description, totals[name])
    for name, help_text in HISTOGRAMS.items():
        yield _histogram(name, help_text, totals[name])


def _gauge(name: str, help_text: str, value: float) -> Metric:
    return GaugeMetricFamily(f"foldwise_{name}", help_text, value=float(value))


def _counter(name: str, description: CounterDescription, totals_by_label: dict[str, float]) -> Metric:
    counter = CounterMetricFamily(f"foldwise_{name}", description.help_text, labels=[description.label_name])
    zeros = dict.fromkeys(description.initial_labels, 0.0)
    for label, total in (zeros | totals_by_label).items():
        counter.add_metric([label], total)
    return counter


def _histogram(name: str, help_text: str, totals_by_label: dict[str, float]) -> Metric:
    # A stored time counts in one bucket. Prometheus wants it in every larger bucket too.
    buckets = []
    count_so_far = 0.0
    for bound in counters.BUCKETS:
        count_so_far += totals_by_label.get(str(bound), 0)
        bound_text = "+Inf" if math.isinf(bound) else str(bound)
        buckets.append((bound_text, count_so_far))

    total_seconds = totals_by_label.get(counters.SUM_LABEL, 0)
    return HistogramMetricFamily(f"foldwise_{name}", help_text, buckets=buckets, sum_value=total_seconds)


def _age(db: Session, moment: datetime | None) -> float:
    """The seconds since a moment, or 0 if there is none."""
    if moment is None:
        return 0
    elapsed = now(db) - moment
    return max(elapsed.total_seconds(), 0)
