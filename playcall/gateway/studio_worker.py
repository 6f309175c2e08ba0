"""Has a worker carry out one effect of a conversation that exists only in this gateway's memory."""

import uuid
from typing import Any

from msgspec.structs import replace

from playcall.gateway.service import Backend
from playcall.playbooks.flows.effects import Advance, Advanced, React, Reacted
from playcall.playbooks.machine.effects import Broke, CallTool, Condensed, Input, Think, Thought, ToolResult
from playcall.playbooks.machine.memory import Work
from playcall.playbooks.machine.state import Session
from playcall.store.tables import APART
from playcall.workflows.companion import TRIAL
from playcall.workflows.rehearsal import REHEARSAL

_RESULTS: Any = Thought | Condensed | Broke | Advanced | Reacted | ToolResult


def own_name(conversation: str) -> str:
    """No stored conversation has such an id, so none of their secrets, holds or events can be reached."""
    return f"{APART}preview-{uuid.uuid5(uuid.NAMESPACE_OID, conversation)}"


async def on_worker(backend: Backend, actor: str, effect: Work) -> Input:
    """A write is really sent, once for each key."""
    name = REHEARSAL
    arguments: list[Work | None]
    match effect:
        case CallTool():
            key = str(uuid.uuid5(uuid.NAMESPACE_OID, effect.key))
            # The store has no journal in which to look for the arguments' sources.
            use = replace(effect.use, grounded=())
            name, arguments = TRIAL, [replace(effect, session=_apart(effect.session), key=key, use=use)]
        case Think():
            arguments = [replace(effect, session=_apart(effect.session)), None, None]
        case Advance():
            arguments = [None, effect, None]
        case React():
            arguments = [None, None, effect]
    result: Input = await backend.run_apart(name, arguments, _RESULTS, actor)
    return result


def _apart(session: Session) -> Session:
    return replace(session, conversation=own_name(session.conversation))
