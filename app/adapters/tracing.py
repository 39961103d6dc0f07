"""W3C trace context, in Kafka's headers, and OpenTelemetry spans, which are sent if there is an endpoint."""

from collections.abc import Iterator, Mapping
from contextlib import contextmanager

from opentelemetry import trace
from opentelemetry.context import Context
from opentelemetry.trace.propagation.tracecontext import TraceContextTextMapPropagator

_W3C = TraceContextTextMapPropagator()
_tracer: trace.Tracer = trace.NoOpTracer()


def configure(endpoint: str, service: str) -> None:
    """The provider is not made the global one, by which FastAPI would send every request's address and query too."""
    from opentelemetry.sdk.resources import Resource
    from opentelemetry.sdk.trace import TracerProvider
    from opentelemetry.sdk.trace.export import BatchSpanProcessor

    global _tracer
    provider = TracerProvider(resource=Resource.create({"service.name": f"saidwhen-{service}"}))
    if endpoint:
        from opentelemetry.exporter.otlp.proto.http.trace_exporter import OTLPSpanExporter

        exporter = OTLPSpanExporter(f"{endpoint.rstrip('/').removesuffix('/v1/traces')}/v1/traces")
        provider.add_span_processor(BatchSpanProcessor(exporter, schedule_delay_millis=1000))
    _tracer = provider.get_tracer("saidwhen")


@contextmanager
def span(name: str, headers: Mapping[str, str], attributes: Mapping[str, str | int]) -> Iterator[None]:
    """A child of the span that the headers name. It tells only an error's kind: its text may hold an address."""
    parent = _W3C.extract(headers, Context())
    quiet = {"record_exception": False, "set_status_on_exception": False}
    with _tracer.start_as_current_span(name, parent, attributes=attributes, **quiet) as current:  # type: ignore[arg-type]
        try:
            yield
        except Exception as error:
            current.set_status(trace.StatusCode.ERROR, getattr(error, "cause", type(error).__name__))
            raise


def headers() -> dict[str, str]:
    """None from a task that has outlived the job that began it, or all that a source ever finds would be one trace."""
    carrier: dict[str, str] = {}
    if getattr(trace.get_current_span(), "end_time", None) is None:
        _W3C.inject(carrier)
    return carrier
