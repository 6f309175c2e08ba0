"""The Sessions API of Dialogflow CX."""

from collections.abc import AsyncIterator

from playcall.core.errors import BadInput
from playcall.dialogflow import names
from playcall.dialogflow.replies import Resources, response_messages, session_parameters
from playcall.dialogflow.status import Unsupported
from playcall.dialogflow.trace import Trace
from playcall.dialogflow.wire import Json, Message, is_beta, plain, refuse_fields, struct
from playcall.engine.records.requests import ClientResult, Event
from playcall.gateway.chat import TurnOptions
from playcall.gateway.client import Playcall
from playcall.gateway.service import new_id
from playcall.gateway.sessions import CONTEXT, Delivery
from playcall.store.live import LiveEvent

LISTEN = "playcall.listen"
"""This event starts no turn. It waits for messages that no turn asked for."""
DEFAULT_WAIT = 25

_FULL, _BASIC = 1, 2
# Ignoring one of these would change what the request means, or skip a filter.
_UNSUPPORTED = (
    "current_page disable_webhook flow_versions llm_model_settings output_audio_config parameter_scope "
    "search_config session_entity_types webhook_headers"
)


async def detect_intent(playcall: Playcall, request: Message) -> Json:
    (response,) = [response async for response in _responses(playcall, request, drafts=False)]
    return response


def stream_detect_intent(playcall: Playcall, request: Message) -> AsyncIterator[Json]:
    return _responses(playcall, request, drafts=request.response_view != _BASIC)


async def _responses(playcall: Playcall, request: Message, *, drafts: bool) -> AsyncIterator[Json]:
    name = names.parse(names.SESSION, request.session)
    query, settings = request.query_input, request.query_params
    agent, session = name.ids["agents"], name.ids["sessions"]
    refuse_fields(_UNSUPPORTED, request, settings)
    if query.event.event == LISTEN:
        wait, after = _listening(plain(settings.payload))
        delivery = await playcall.sessions.listen(agent, session, wait=wait, after=after)
        yield await _final(playcall, request, delivery)
        return
    context = {key: plain(getattr(settings, key)) for key in CONTEXT if settings.HasField(key)}
    playbook = names.last_id(settings.current_playbook)
    options = _input(query) | TurnOptions(language=query.language_code, playbook=playbook)
    parameters = plain(settings.parameters) | context
    async for event in playcall.sessions.stream(agent, session, query.text.text, parameters, options):
        if isinstance(event, Delivery):
            yield await _final(playcall, request, event)
        elif drafts:
            yield _partial(event)


def _input(query: Message) -> TurnOptions:
    match query.WhichOneof("input"):
        case "text" | None:
            return TurnOptions()
        case "event":
            return TurnOptions(event=Event(name=query.event.event))
        case "tool_call_result":
            result = query.tool_call_result
            error = (result.error.message or "The tool failed.") if result.HasField("error") else ""
            output = None if error else plain(result.output_parameters)
            return TurnOptions(tool_result=ClientResult(action=result.action, output=output, error=error))
        case other:
            raise Unsupported(
                f"Playcall does not support {other} input. Send text, an event or a tool's result."
            )


def _listening(payload: Json) -> tuple[float, int | None]:
    wait, after = payload.get("wait", DEFAULT_WAIT), payload.get("after")
    if type(wait) not in (int, float) or not (after is None or (type(after) is int and 0 <= after < 2**31)):
        raise BadInput(f"In the payload of {LISTEN}, `wait` is seconds and `after` is a response's cursor.")
    return wait, after


def _partial(event: LiveEvent) -> Json:
    """Google's clients show every message and cannot take one back, so a draft is never a message."""
    progress = struct(event.data | {"type": event.type})
    return {"response_type": "PARTIAL", "query_result": {"diagnostic_info": {"progress": progress}}}


async def _final(playcall: Playcall, request: Message, delivery: Delivery) -> Json:
    reply, unseen, query, view = delivery.reply, delivery.unseen, request.query_input, request.response_view
    resources = Resources(names.parse(names.SESSION, request.session).up_to("agents"), delivery.release)
    messages = [*unseen.messages, *(reply.messages if reply else ())]
    ended = unseen.owner == "nobody" or (unseen.handed_over and reply is not None)
    handoff = {"conversation": delivery.conversation} if unseen.handed_over else None
    result: Json = {
        "language_code": query.language_code or delivery.release.agent.language,
        "response_messages": response_messages(messages, handoff=handoff, ended=ended),
    }
    if query.HasField("text"):
        result["text"] = query.text.text
    elif query.HasField("event"):
        result["trigger_event"] = query.event.event
    if view != _BASIC:
        status = {"conversation": delivery.conversation, "owner": unseen.owner, "cursor": unseen.cursor}
        result["diagnostic_info"] = status | {"by": [message.by for message in messages]}
    if reply:
        if call := reply.tool_call:
            tool = resources.name("tools", call.tool)
            asked = {"tool": tool, "action": call.action, "input_parameters": struct(call.input)}
            result["response_messages"].append({"tool_call": asked})
        if view != _BASIC:
            result["diagnostic_info"] |= {"state": reply.state.value, "tool_call_id": call and call.id}
        result["parameters"] = session_parameters(reply)
        result |= await _explained(playcall, request, delivery, resources)
    return {"response_id": reply.id if reply else new_id(), "response_type": "FINAL", "query_result": result}


async def _explained(playcall: Playcall, request: Message, delivery: Delivery, resources: Resources) -> Json:
    """How the reply came about. The journal is read only if the response has room for what it says."""
    view, query = request.response_view, request.query_input
    generative = is_beta(request) and view != _BASIC
    wanted = generative or view == _FULL or delivery.release.flows
    entries = await playcall.sessions.trace(delivery) if wanted else []
    trace = Trace(resources, entries, details=is_beta(request))
    kind = "EVENT" if query.HasField("event") else "PLAYBOOK"
    match = {"match_type": kind, "event": query.event.event, "resolved_input": query.text.text}
    result = trace.current | {"match": match | {"confidence": 1} | trace.match}
    if trace.blocks and generative:
        result["generative_info"] = trace.generative_info()
    if view == _FULL:
        result["trace_blocks"] = trace.blocks
    return result
