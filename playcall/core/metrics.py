"""Every Prometheus metric. Labels hold the names of what an author or operator defines, and never an id."""

from prometheus_client import CollectorRegistry, Counter, Gauge, Histogram, ProcessCollector

REGISTRY = CollectorRegistry()
ProcessCollector(registry=REGISTRY)

_SECONDS = (0.01, 0.025, 0.05, 0.1, 0.25, 0.5, 1, 2, 4, 8, 15, 30, 60, 120)
_MINUTES = (5, 15, 30, 60, 120, 300, 600, 1800, 3600, 4 * 3600, 24 * 3600)


def _counter(name: str, text: str, *labels: str) -> Counter:
    return Counter(f"playcall_{name}", text, labels, registry=REGISTRY)


def _gauge(name: str, text: str, *labels: str) -> Gauge:
    return Gauge(f"playcall_{name}", text, labels, registry=REGISTRY)


def _timer(name: str, text: str, *labels: str, buckets: tuple[float, ...] = _SECONDS) -> Histogram:
    return Histogram(f"playcall_{name}_seconds", text, labels, registry=REGISTRY, buckets=buckets)


TURNS = _timer("turn", "Turns, from request to reply or refusal.", "outcome")
REFUSALS = _counter("rate_refusals", "Requests refused for their rate.", "limit")
MODEL_CALLS = _timer("model_call", "Attempts at a model call.", "model", "outcome")
MODEL_TOKENS = _counter("model_tokens", "Tokens, as the provider counts them.", "model", "kind")
MODEL_COST = _counter("model_cost_dollars", "What model calls with a known price cost.", "model")
MODEL_WAITING = _gauge("model_calls_waiting", "Calls held back by the cap.", "model")
MODEL_RUNNING = _gauge("model_calls_running", "Calls under way.", "model")
TOOL_CALLS = _timer("tool_call", "The bot's tool calls.", "tool", "status")
PEOPLES_CALLS = _counter("confirmed_calls", "Tool calls that people confirmed.", "tool", "status")
STARTED = _counter("conversations_started", "Conversations begun.")
ENDED = _counter("conversations_ended", "Conversations ended.", "state")
ESCALATIONS = _counter("escalations", "Tickets opened.", "queue", "cause")
QUEUE_WAITS = _timer("queue_wait", "How long tickets waited for a person.", "queue", buckets=_MINUTES)
WAITING = _gauge("tickets_waiting", "Tickets that wait now, in the whole deployment.", "queue")
OLDEST = _gauge("oldest_ticket_seconds", "The age of the oldest of them.", "queue")
JOURNAL_FAILURES = _counter("journal_failures", "Attempts to store journal events that failed.", "cause")
ENGINE_FAILURES = _counter(
    "engine_failures", "Steps and workflow tasks that failed because of a bug.", "where"
)
ENGINE_VERSION = _gauge("engine_version", "The engine version that conversations now get.")
SWITCHED_OFF = _gauge("switched_off", "1 for each switch thrown in an incident.", "action", "target")
