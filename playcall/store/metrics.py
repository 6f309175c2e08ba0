"""Counts the journal's events in the metrics, once they are committed."""

from collections.abc import Iterable

import msgspec

from playcall.core import metrics
from playcall.core.journal import EventKind, JournalEvent, TicketEvent
from playcall.engine.companion.records import CompanionKind, ToolUse
from playcall.engine.events import ConversationEnded, ToolAnswered, body_of
from playcall.engine.records.state import Start
from playcall.engine.spending import usage_in
from playcall.engine.tickets.changes import TicketChange
from playcall.store.store import Waited

_COUNTED = {EventKind.STARTED, EventKind.ENDED, EventKind.TOOL_ANSWERED, TicketEvent.OPENED}
"""Other events are not decoded here, since this runs on the event loop after every turn."""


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
    match body := body_of(event) if event.kind in _COUNTED else None:
        case Start():
            metrics.STARTED.inc()
        case ConversationEnded():
            metrics.ENDED.labels(body.state.value).inc()
        case ToolAnswered(result=result):
            tool = event.actor.removeprefix("tool:")
            metrics.TOOL_CALLS.labels(tool, result.status).observe(result.milliseconds / 1000)
        case TicketChange(ticket=ticket):
            metrics.ESCALATIONS.labels(ticket.queue, ticket.cause).inc()
        case None if event.kind == CompanionKind.CALL and event.actor.startswith("tool:"):
            use = msgspec.convert(event.body, ToolUse)
            metrics.PEOPLES_CALLS.labels(use.tool, use.state).inc()
