"""Has a worker carry out one effect of a conversation that exists only in this gateway's memory."""

import uuid
from typing import Any

from msgspec.structs import replace

from playcall.engine.in_memory import Work
from playcall.engine.records import effects
from playcall.engine.records.effects import CallModel, CallTool, Input, ModelResult, Summarised
from playcall.engine.records.flow_effects import FlowResult, HandlersResult, RunFlow, RunHandlers
from playcall.gateway.service import Backend
from playcall.store.tables import PREVIEW_PREFIX
from playcall.workflows.companion import TOOL_PREVIEW
from playcall.workflows.preview import PREVIEW

_PREVIEW_ARGUMENTS = (CallModel, RunFlow, RunHandlers)
_RESULTS: Any = ModelResult | Summarised | effects.Failed | effects.ToolResult | FlowResult | HandlersResult


def own_name(conversation: str) -> str:
    """No stored conversation has such an id, so none of their secrets, commands or events can be reached."""
    return f"{PREVIEW_PREFIX}preview-{uuid.uuid5(uuid.NAMESPACE_OID, conversation)}"


async def on_worker(backend: Backend, actor: str, effect: Work) -> Input:
    """A write is really sent, once for each key."""
    if isinstance(effect, CallModel | CallTool):
        conversation = own_name(effect.session.conversation)
        effect = replace(effect, session=replace(effect.session, conversation=conversation))
    arguments: list[object] = [effect if type(effect) is each else None for each in _PREVIEW_ARGUMENTS]
    if isinstance(effect, CallTool):
        key = str(uuid.uuid5(uuid.NAMESPACE_OID, effect.key))
        # The store has no journal in which to look for the arguments' sources.
        arguments = [replace(effect, key=key, use=replace(effect.use, grounded=()))]
    name = TOOL_PREVIEW if isinstance(effect, CallTool) else PREVIEW
    result: Input = await backend.run_apart(name, arguments, _RESULTS, actor)
    return result
