"""The guards of a write that need history: `grounded` and `once_per`. A run in memory shares the decision."""

from collections.abc import Callable, Iterable, Iterator, Sequence
from itertools import chain
from typing import Any

from sqlalchemy import delete, select

from playcall.core.journal import EventKind
from playcall.engine.events import HasBody, ToolAnswered, ToolCalled, body_of
from playcall.engine.records.effects import CallTool
from playcall.engine.records.requests import Turn
from playcall.playbooks.guards import repeat_refusal, ungrounded_refusal
from playcall.store.companion import answer_records
from playcall.store.journal import journal
from playcall.store.store import Transaction
from playcall.store.tables import claims

_KINDS = (EventKind.TURN, EventKind.TOOL_CALLED, EventKind.TOOL_ANSWERED)
SOURCES = 1000
"""How many of a conversation's latest turns and tool entries a value may come from."""


def check_and_claim(tx: Transaction, call: CallTool) -> str:
    """Gives the refusal, or an empty string after claiming the hash that `once_per` allows only one write for."""
    conversation = call.session.conversation

    def history() -> Iterator[HasBody]:
        yield from journal.entries(tx, conversation, kinds=_KINDS, limit=SOURCES, newest_first=True)[::-1]

    def claim() -> bool:
        tx.execute(tx.insert(claims).on_conflict_do_nothing(), {"thing": call.use.once, "key": call.key})
        return bool(tx.scalar(select(claims.c.key).where(claims.c.thing == call.use.once)) == call.key)

    of_companion = answer_records.evidence(tx, conversation, SOURCES)
    return _decide(call, chain(_sources(call, history()), of_companion), claim)


def refusal_in_memory(call: CallTool, history: Sequence[HasBody]) -> str:
    """As `check_and_claim`, for a conversation that is not stored. Only its own writes count for `once_per`."""

    def claim() -> bool:
        bodies = [body_of(event) for event in history if event.kind in _KINDS]
        statuses = {body.key: body.result.status for body in bodies if isinstance(body, ToolAnswered)}
        calls = (body for body in bodies if isinstance(body, ToolCalled))
        return all(statuses.get(c.key, "error") == "error" for c in calls if c.use.once == call.use.once)

    return _decide(call, _sources(call, history), claim)


def free_claim(tx: Transaction, call: CallTool) -> None:
    """Give up the claim of a write that certainly did not happen."""
    if call.use.once:
        tx.execute(delete(claims).where(claims.c.thing == call.use.once, claims.c.key == call.key))


def _decide(call: CallTool, sources: Iterable[tuple[Any, Any]], claim: Callable[[], bool]) -> str:
    return ungrounded_refusal(call.use, sources) or (
        repeat_refusal(call.use) if call.use.once and not claim() else ""
    )


def _sources(call: CallTool, history: Iterable[HasBody]) -> Iterator[tuple[Any, Any]]:
    """The values that can ground an argument, each with the request that it may merely echo."""
    yield [call.session.parameters.get(name) for name in call.session.trusted], None
    asked = {}
    for event in history:
        match body := body_of(event) if event.kind in _KINDS else None:
            case Turn():
                yield [body.text, body.event and [body.event.name, body.event.data], body.parameters], None
            case ToolCalled():
                asked[body.key] = body.use.arguments
            case ToolAnswered() if body.result.status == "ok" and body.key in asked:
                yield body.result.output, asked[body.key]
