"""Sends traces through OpenTelemetry, if its endpoint is set and the extra `tracing` is installed.

An evaluation's work is done later and elsewhere than its request. So the request's `traceparent` is stored with it, and
each unit and delivery continues that trace. A span holds ids, counts and codes. It never holds a message, which could
quote a cell.
"""

import logging
import os
from collections.abc import Callable, Iterator, Mapping
from contextlib import contextmanager
from dataclasses import dataclass

from opentelemetry import trace
from opentelemetry.trace import Span, SpanKind, StatusCode, TracerProvider
from opentelemetry.trace.propagation.tracecontext import TraceContextTextMapPropagator

logger = logging.getLogger(__name__)

ENDPOINT_VARIABLES = ("OTEL_EXPORTER_OTLP_TRACES_ENDPOINT", "OTEL_EXPORTER_OTLP_ENDPOINT")
PROTOCOL_VARIABLES = ("OTEL_EXPORTER_OTLP_TRACES_PROTOCOL", "OTEL_EXPORTER_OTLP_PROTOCOL")
PROTOCOL = "http/protobuf"

Attributes = Mapping[str, str | int]


@dataclass(frozen=True)
class Tracing:
    """One process's traces. Without a provider, they are off."""

    provider: TracerProvider | None = None
    close: Callable[[], None] = lambda: None
    """Sends the spans that are still waiting."""

    @classmethod
    def from_environment(cls) -> "Tracing":
        """Follow OpenTelemetry's own variables. Traces that cannot be sent are logged, and stop nothing."""
        if not _first_set(ENDPOINT_VARIABLES) or os.environ.get("OTEL_TRACES_EXPORTER") == "none":
            return cls()
        if _first_set(PROTOCOL_VARIABLES) not in (None, PROTOCOL):
            logger.warning("Traces are off: they can be sent only as %s", PROTOCOL)
            return cls()

        try:
            from foldwise.infra.trace_export import exporting_provider
        except ImportError:
            logger.warning("Traces are off: install the extra `tracing` to send them")
            return cls()
        provider = exporting_provider()
        return cls(provider, provider.shutdown)

    def current_traceparent(self) -> str | None:
        """Write the running span as the W3C header that continues its trace. None means that there is none."""
        if self.provider is None:
            return None
        headers: dict[str, str] = {}
        TraceContextTextMapPropagator().inject(headers)
        return headers.get("traceparent")

    @contextmanager
    def span(self, name: str, traceparent: str | None, attributes: Attributes, kind: SpanKind) -> Iterator[Span]:
        """Run the block as a span of a stored trace. Work that belongs to none gets a span that records nothing."""
        if self.provider is None or traceparent is None:
            yield trace.INVALID_SPAN
            return

        parent = TraceContextTextMapPropagator().extract({"traceparent": traceparent})
        tracer = self.provider.get_tracer("foldwise")
        with tracer.start_as_current_span(
            name, parent, kind, attributes, record_exception=False, set_status_on_exception=False
        ) as span:
            try:
                yield span
            except Exception as error:
                mark_failed(span, type(error).__name__)
                raise


def mark_failed(span: Span, code: str) -> None:
    span.set_attribute("error.type", code)
    span.set_status(StatusCode.ERROR)


def _first_set(variables: tuple[str, ...]) -> str | None:
    values = [os.environ.get(name) for name in variables]
    return next((value for value in values if value), None)
