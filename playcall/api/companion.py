"""Guidance, the on-demand assistant, answer records, and trying a tool."""

from collections.abc import AsyncIterator
from typing import Annotated, Any, cast

from fastapi import APIRouter, Depends, WebSocket
from fastapi.sse import EventSourceResponse, ServerSentEvent

from playcall.api.assistant_socket import AssistantSocket
from playcall.api.bodies import Cursor, DecisionIn, FeedbackIn, In, LastEventId, Out, TextIn
from playcall.api.caller import Caller
from playcall.api.errors import error_event
from playcall.api.published import Public, public
from playcall.core.errors import Conflict, PlaycallError
from playcall.engine.companion import records
from playcall.engine.companion.records import AnswerRecord, AssistantAnswer, Chunk, Suggestion, ToolUse
from playcall.engine.records.effects import ToolResult
from playcall.playbooks.definitions.companion import DEFAULT

router = APIRouter(prefix="/v1", tags=["companion"])

_COMPANION = "/conversations/{conversation}/companion"
Started = tuple[AssistantAnswer | Chunk | ToolUse, AsyncIterator[AssistantAnswer | Chunk | ToolUse]]


class ProfileIn(In):
    profile: str = DEFAULT


class StartIn(ProfileIn):
    agent: str | None = None
    """Left out, the one last deployed."""
    language: str = ""
    parameters: dict[str, Any] = {}
    trusted: dict[str, Any] = {}


class TrialIn(In):
    action: str = ""
    """May be left out where the tool has only one."""
    arguments: dict[str, Any] = {}
    parameters: dict[str, Any] = {}
    """Stand in for a session's, and count as trusted."""
    confirm: bool = False
    """Needed for a write, which really happens."""
    agent: str | None = None


class ProfileOut(Out):
    name: str
    description: str
    companion: str
    queues: list[str]


class SentOut(Out):
    message: str
    """Its id, by which to ask for its guidance."""


class GuidanceOut(Out):
    suggestion: Public[Suggestion | None]


class RecordsOut(Out):
    records: Public[list[AnswerRecord]]


@router.get("/profiles")
async def list_profiles(playcall: Caller, agent: str | None = None) -> list[ProfileOut]:
    profiles = await playcall.companion.profiles(agent)
    return [ProfileOut(name=name, **dict(profile)) for name, profile in profiles.items()]


@router.post(f"{_COMPANION}/start", status_code=204)
async def start_without_bot(playcall: Caller, conversation: str, start: StartIn) -> None:
    """Start a conversation between a customer and a person, with no bot and no ticket."""
    await playcall.companion.start(conversation, **dict(start))


@router.put(f"{_COMPANION}/profile", status_code=204)
async def use_profile(playcall: Caller, conversation: str, choice: ProfileIn) -> None:
    await playcall.companion.use_profile(conversation, choice.profile)


@router.post(f"{_COMPANION}/replies")
async def record_reply(playcall: Caller, conversation: str, reply: TextIn) -> SentOut:
    """What the person said, in a conversation that was started with no bot."""
    return SentOut(message=await playcall.companion.reply(conversation, reply.text, id=reply.id))


@router.get(f"{_COMPANION}/guidance")
async def get_guidance(playcall: Caller, conversation: str, message: str | None = None) -> GuidanceOut:
    """Wait for the guidance on a message, by default the latest. Null if there is nothing new to say."""
    return GuidanceOut(suggestion=await playcall.companion.suggestion(conversation, message))


async def _allowed(playcall: Caller, conversation: str) -> None:
    await playcall.companion.check(conversation)


@router.get(f"{_COMPANION}/stream", response_class=EventSourceResponse, dependencies=[Depends(_allowed)])
async def follow_companion(
    playcall: Caller, conversation: str, after: Cursor = 0, last_event_id: LastEventId = 0
) -> AsyncIterator[ServerSentEvent]:
    """Each `suggestion`, `answer` and `call` as it comes or changes, then `end`. It resumes from `Last-Event-ID`."""
    try:
        async for cursor, content in playcall.companion.follow(conversation, after=max(after, last_event_id)):
            yield _event(content, str(cursor))
        yield ServerSentEvent(event="end", data={})
    except PlaycallError as error:
        yield error_event(error)


@router.post(f"{_COMPANION}/queries")
async def ask(playcall: Caller, conversation: str, query: TextIn) -> Public[AssistantAnswer]:
    """Ask the assistant, and wait for its answer. 409 while another query is running."""
    items = [item async for item in playcall.companion.ask(conversation, query.text, id=query.id)]
    return cast(AssistantAnswer, items[-1])


async def _start(playcall: Caller, conversation: str, query: TextIn) -> Started:
    """Waits until the query is accepted, so that a refusal still gets its HTTP status."""
    items = playcall.companion.ask(conversation, query.text, id=query.id)
    return await anext(items), items


@router.post(f"{_COMPANION}/queries/stream", response_class=EventSourceResponse)
async def ask_streaming(started: Annotated[Started, Depends(_start)]) -> AsyncIterator[ServerSentEvent]:
    """Ask, and get the `answer` as running, `chunk` and `call` events, and the `answer` as it ended."""
    first, rest = started
    yield _event(first)
    try:
        async for item in rest:
            yield _event(item)
    except PlaycallError as error:
        yield error_event(error)


@router.post(f"{_COMPANION}/cancel")
async def cancel_query(playcall: Caller, conversation: str) -> Public[AssistantAnswer]:
    """Stop the running query. 409 if there is none."""
    if (cancelled := await playcall.companion.cancel(conversation)) is None:
        raise Conflict(records.NOT_RUNNING)
    return cancelled


@router.websocket(f"{_COMPANION}/socket", dependencies=[Depends(_allowed)])
async def assistant_socket(playcall: Caller, conversation: str, socket: WebSocket) -> None:
    await AssistantSocket(socket, playcall.companion, conversation).serve()


@router.get("/answer-records")
async def list_answer_records(
    playcall: Caller,
    conversation: str | None = None,
    after: Cursor = 0,
    limit: int = 100,
    newest_first: bool = False,
) -> RecordsOut:
    """Go on from the last cursor until a page is empty."""
    read = playcall.companion.records(conversation, after=after, limit=limit, newest_first=newest_first)
    return RecordsOut(records=await read)


@router.get("/answer-records/{record}")
async def get_answer_record(playcall: Caller, record: str) -> Public[AnswerRecord]:
    return await playcall.companion.record(record)


@router.patch("/answer-records/{record}/feedback")
async def give_feedback(playcall: Caller, record: str, feedback: FeedbackIn) -> Public[AnswerRecord]:
    return await playcall.companion.give_feedback(record, records.Feedback(**dict(feedback)))


@router.post("/answer-records/{record}/decision")
async def decide_on_call(playcall: Caller, record: str, decision: DecisionIn) -> Public[ToolUse]:
    """Confirm, revise or reject a proposed call, and wait for its result."""
    return await playcall.companion.decide(record, decision.decision, decision.arguments)


@router.post("/tools/{tool}/trials")
async def try_tool(playcall: Caller, tool: str, body: TrialIn) -> Public[ToolResult]:
    """Run one action of a tool alone, on a worker."""
    return await playcall.companion.try_tool(tool, **dict(body))


def _event(item: records.Content | Chunk, id: str | None = None) -> ServerSentEvent:
    return ServerSentEvent(event=str(item.__struct_config__.tag), id=id, data=public(item))
