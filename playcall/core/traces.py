"""OpenTelemetry traces of turns. Spans hold ids, names and counts, and never content or an error's message.

A turn's trace id is a hash of the conversation's id and its own. So a gateway and the workers agree on it
with nothing passed between them: no history grows, and it survives hand-overs, retries and restarts.
"""

import hashlib
import os
from collections.abc import Iterator
from contextlib import contextmanager
from contextvars import ContextVar
from typing import TYPE_CHECKING

from playcall.core.errors import SetupError

if TYPE_CHECKING:
    from opentelemetry.sdk.trace import TracerProvider
    from opentelemetry.trace import Span, SpanContext
    from starlette.types import ASGIApp, Receive, Scope, Send

_PROTOCOL = "http/protobuf"
_TURN_IDS: ContextVar[tuple[int, int] | None] = ContextVar("turn_ids", default=None)
_CALLER: ContextVar["SpanContext | None"] = ContextVar("caller", default=None)


@contextmanager
def tracing(service: str) -> Iterator["Tracer | None"]:
    """None, with nothing imported, unless the standard variables name a collector."""

    def setting(*names: str) -> str:
        return next((value for name in names if (value := os.environ.get(name, "").strip().lower())), "")

    if (
        not setting("OTEL_EXPORTER_OTLP_TRACES_ENDPOINT", "OTEL_EXPORTER_OTLP_ENDPOINT")
        or setting("OTEL_SDK_DISABLED") == "true"
        or setting("OTEL_TRACES_EXPORTER") == "none"
    ):
        yield None
        return
    if setting("OTEL_EXPORTER_OTLP_TRACES_PROTOCOL", "OTEL_EXPORTER_OTLP_PROTOCOL") not in ("", _PROTOCOL):
        raise SetupError(
            f"Set OTEL_EXPORTER_OTLP_PROTOCOL to {_PROTOCOL}, and use the collector's HTTP port."
        )
    provider = _provider(service)
    try:
        yield Tracer(provider)
    finally:
        provider.shutdown()


def _provider(service: str) -> "TracerProvider":
    from opentelemetry.exporter.otlp.proto.http.trace_exporter import OTLPSpanExporter
    from opentelemetry.sdk.resources import OTELResourceDetector, Resource
    from opentelemetry.sdk.trace import TracerProvider
    from opentelemetry.sdk.trace.export import BatchSpanProcessor
    from opentelemetry.sdk.trace.id_generator import RandomIdGenerator

    class Ids(RandomIdGenerator):
        def generate_trace_id(self) -> int:
            return ids[0] if (ids := _TURN_IDS.get()) else super().generate_trace_id()

        def generate_span_id(self) -> int:
            return ids[1] if (ids := _TURN_IDS.get()) else super().generate_span_id()

    resource = Resource.create({"service.name": service}).merge(OTELResourceDetector().detect())
    provider = TracerProvider(resource=resource, id_generator=Ids(), shutdown_on_exit=False)
    provider.add_span_processor(BatchSpanProcessor(OTLPSpanExporter()))
    return provider


class Tracer:
    def __init__(self, provider: "TracerProvider") -> None:
        self._sampler, self._tracer = provider.sampler, provider.get_tracer("playcall")

    @contextmanager
    def turn(self, conversation: str, turn: str) -> Iterator["Span"]:
        from opentelemetry import context, trace

        links = [trace.Link(caller)] if (caller := _CALLER.get()) else []
        token = _TURN_IDS.set(_ids(conversation, turn))
        span = self._tracer.start_span("turn", context.Context(), trace.SpanKind.SERVER, links=links)
        _TURN_IDS.reset(token)
        with _ending(span, conversation, turn):
            yield span

    @contextmanager
    def step(self, name: str, conversation: str, turn: str) -> Iterator["Span"]:
        """Samplers decide by the trace id, so this one can tell whether the gateway's kept the turn."""
        from opentelemetry import context, trace

        trace_id, span_id = _ids(conversation, turn)
        decision = self._sampler.should_sample(context.Context(), trace_id, "turn").decision
        sampled = decision.is_sampled()  # type: ignore[no-untyped-call]
        parent = trace.SpanContext(trace_id, span_id, is_remote=True, trace_flags=trace.TraceFlags(sampled))
        span = self._tracer.start_span(name, trace.set_span_in_context(trace.NonRecordingSpan(parent)))
        with _ending(span, conversation, turn):
            yield span

    def linking(self, app: "ASGIApp") -> "ASGIApp":
        """A turn's span links to the caller's, where the request has a `traceparent` header."""
        from opentelemetry import trace
        from opentelemetry.trace.propagation.tracecontext import TraceContextTextMapPropagator

        propagator = TraceContextTextMapPropagator()

        async def linked(scope: "Scope", receive: "Receive", send: "Send") -> None:
            header = dict(scope.get("headers", ())).get(b"traceparent", b"").decode("latin-1")
            caller = trace.get_current_span(propagator.extract({"traceparent": header})).get_span_context()
            _CALLER.set(caller if caller.is_valid else None)
            await app(scope, receive, send)

        return linked


@contextmanager
def _ending(span: "Span", conversation: str, turn: str) -> Iterator[None]:
    from opentelemetry.trace import StatusCode

    span.set_attributes({"gen_ai.conversation.id": conversation, "playcall.turn": turn})
    try:
        yield
    except Exception as error:
        span.set_status(StatusCode.ERROR)
        span.set_attribute("error.type", type(error).__name__)
        raise
    finally:
        span.end()


def _ids(conversation: str, turn: str) -> tuple[int, int]:
    digest = hashlib.sha256(f"{conversation}\n{turn}".encode()).digest()
    return int.from_bytes(digest[:16]), int.from_bytes(digest[16:24])
