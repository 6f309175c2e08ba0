"""Has a worker carry out one effect of a conversation that exists only in this gateway's memory."""

import uuid
from typing import Any

from msgspec.structs import replace

from playcall.core.session import Session
from playcall.engine.in_memory import Work
from playcall.engine.records.effects import (
    CallModel,
    CallTool,
    Failed,
    Input,
    ModelResult,
    Summarised,
    ToolResult,
)
from playcall.engine.records.flow_effects import Advance, Advanced, React, Reacted
from playcall.gateway.service import Backend
from playcall.store.tables import APART
from playcall.workflows.companion import TOOL_PREVIEW
from playcall.workflows.preview import PREVIEW

_RESULTS: Any = ModelResult | Summarised | Failed | Advanced | Reacted | ToolResult


def own_name(conversation: str) -> str:
    """No stored conversation has such an id, so none of their secrets, commands or events can be reached."""
    return f"{APART}preview-{uuid.uuid5(uuid.NAMESPACE_OID, conversation)}"


async def on_worker(backend: Backend, actor: str, effect: Work) -> Input:
    """A write is really sent, once for each key."""
    name = TOOL_PREVIEW if isinstance(effect, CallTool) else PREVIEW
    arguments: list[Work | None]
    match effect:
        case CallTool():
            key = str(uuid.uuid5(uuid.NAMESPACE_OID, effect.key))
            # The store has no journal in which to look for the arguments' sources.
            use = replace(effect.use, grounded=())
            arguments = [replace(effect, session=_apart(effect.session), key=key, use=use)]
        case CallModel():
            arguments = [replace(effect, session=_apart(effect.session)), None, None]
        case Advance():
            arguments = [None, effect, None]
        case React():
            arguments = [None, None, effect]
    result: Input = await backend.run_apart(name, arguments, _RESULTS, actor)
    return result


def _apart(session: Session) -> Session:
    return replace(session, conversation=own_name(session.conversation))
