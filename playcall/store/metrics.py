"""Counts the journal's events in the metrics, once they are committed."""

from collections.abc import Iterable

import msgspec

from playcall.core import metrics
from playcall.core.journal import EventKind, JournalEvent, TicketEvent
from playcall.engine.companion.records import CompanionKind, ToolUse
from playcall.engine.records.effects import ToolResult
from playcall.engine.spending import usage_in
from playcall.engine.tickets.changes import TicketChange
from playcall.store.store import Waited


def tally(committed: Iterable[object]) -> None:
    """An event is stored once, by one process, so sums over all processes are exact."""
    for item in committed:
        if isinstance(item, Waited):
            metrics.QUEUE_WAITS.labels(item.queue).observe(item.seconds)
        elif isinstance(item, JournalEvent):
            _count(item)


def _count(event: JournalEvent) -> None:
    if (used := usage_in(event.kind, event.body)) and used[1].cost:
        metrics.MODEL_COST.labels(used[0]).inc(used[1].cost)
    match event.kind:
        case EventKind.STARTED:
            metrics.STARTED.inc()
        case EventKind.ENDED:
            metrics.ENDED.labels(str(event.body["state"])).inc()
        case EventKind.TOOL_ANSWERED:
            result = msgspec.convert(event.body["result"], ToolResult)
            metrics.TOOL_CALLS.labels(event.actor.removeprefix("tool:"), result.status).observe(
                result.milliseconds / 1000
            )
        case CompanionKind.CALL if event.actor.startswith("tool:"):
            use = msgspec.convert(event.body, ToolUse)
            metrics.PEOPLES_CALLS.labels(use.tool, use.state).inc()
        case TicketEvent.OPENED:
            ticket = msgspec.convert(event.body, TicketChange).ticket
            metrics.ESCALATIONS.labels(ticket.queue, ticket.cause).inc()
