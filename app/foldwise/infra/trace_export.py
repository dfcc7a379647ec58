"""Sets up OpenTelemetry's exporter. Only this module needs the extra `tracing`."""

from importlib.metadata import version

from opentelemetry.context import Context
from opentelemetry.exporter.otlp.proto.http.trace_exporter import OTLPSpanExporter
from opentelemetry.sdk.resources import SERVICE_NAME, SERVICE_VERSION, OTELResourceDetector, Resource
from opentelemetry.sdk.trace import Span, SpanProcessor, TracerProvider
from opentelemetry.sdk.trace.export import BatchSpanProcessor


class _WithoutQuery(SpanProcessor):
    """Blanks the query that FastAPI records. It can hold a signed link or cell values."""

    def on_start(self, span: Span, parent_context: Context | None = None) -> None:
        if span.attributes and "url.query" in span.attributes:
            span.set_attribute("url.query", "REDACTED")


def exporting_provider() -> TracerProvider:
    """Make a provider that sends its spans in batches, from a thread, to the endpoint in the environment."""
    defaults = Resource.create({SERVICE_NAME: "foldwise", SERVICE_VERSION: version("foldwise")})
    of_operator = OTELResourceDetector().detect()

    provider = TracerProvider(resource=defaults.merge(of_operator))
    provider.add_span_processor(_WithoutQuery())
    provider.add_span_processor(BatchSpanProcessor(OTLPSpanExporter()))
    return provider
