"""Guidance, the on-demand assistant, answer records, and trying a tool."""

from collections.abc import AsyncIterator
from typing import Annotated

from fastapi import APIRouter, Depends, Header, WebSocket
from fastapi.sse import EventSourceResponse, ServerSentEvent

from playcall.api.assistant_socket import AssistantSocket
from playcall.api.caller import Caller
from playcall.api.companion_shapes import (
    AnswerOut,
    CallOut,
    DecisionIn,
    FeedbackIn,
    GuidanceOut,
    ProfileIn,
    ProfileOut,
    RecordOut,
    RecordsOut,
    SentOut,
    StartIn,
    TextIn,
    TrialIn,
    TrialOut,
    shaped,
)
from playcall.api.conversations import Cursor
from playcall.api.errors import Problem
from playcall.core.errors import Conflict, PlaycallError
from playcall.engine.companion.records import NOT_RUNNING, AssistantAnswer, Chunk, Content, Feedback, ToolUse

router = APIRouter(prefix="/v1", tags=["companion"])

_HERE = "/conversations/{conversation}/companion"
Begun = tuple[AssistantAnswer | Chunk | ToolUse, AsyncIterator[AssistantAnswer | Chunk | ToolUse]]


@router.get("/profiles")
async def list_profiles(playcall: Caller, agent: str | None = None) -> list[ProfileOut]:
    profiles = await playcall.companion.profiles(agent)
    return [ProfileOut(name=name, **dict(profile)) for name, profile in profiles.items()]


@router.post(f"{_HERE}/start", status_code=204)
async def start_without_bot(playcall: Caller, conversation: str, start: StartIn) -> None:
    """Start a conversation between a customer and a person, with no bot and no ticket."""
    await playcall.companion.start(conversation, **dict(start))


@router.put(f"{_HERE}/profile", status_code=204)
async def use_profile(playcall: Caller, conversation: str, choice: ProfileIn) -> None:
    await playcall.companion.use_profile(conversation, choice.profile)


@router.post(f"{_HERE}/replies")
async def record_reply(playcall: Caller, conversation: str, reply: TextIn) -> SentOut:
    """What the person said, in a conversation that was started with no bot."""
    return SentOut(message=await playcall.companion.reply(conversation, reply.text, id=reply.id))


@router.get(f"{_HERE}/guidance")
async def get_guidance(playcall: Caller, conversation: str, message: str | None = None) -> GuidanceOut:
    """Wait for the guidance on a message, by default the latest. Null if there is nothing new to say."""
    return GuidanceOut.model_validate(
        {"suggestion": await playcall.companion.suggestion(conversation, message)}
    )


async def _allowed(playcall: Caller, conversation: str) -> None:
    await playcall.companion.check(conversation)


@router.get(f"{_HERE}/stream", response_class=EventSourceResponse, dependencies=[Depends(_allowed)])
async def follow_companion(
    playcall: Caller,
    conversation: str,
    after: Cursor = 0,
    last_event_id: Annotated[int, Header(ge=0, lt=2**31)] = 0,
) -> AsyncIterator[ServerSentEvent]:
    """Each `suggestion`, `answer` and `call` as it comes or changes, then `end`. It resumes from `Last-Event-ID`."""
    try:
        async for cursor, content in playcall.companion.follow(conversation, after=max(after, last_event_id)):
            yield _event(content, str(cursor))
        yield ServerSentEvent(event="end", data={})
    except PlaycallError as error:
        yield ServerSentEvent(event="error", data=Problem.of(error.status, str(error)))


@router.post(f"{_HERE}/queries")
async def ask(playcall: Caller, conversation: str, query: TextIn) -> AnswerOut:
    """Ask the assistant, and wait for its answer. 409 while another query is running."""
    items = [item async for item in playcall.companion.ask(conversation, query.text, id=query.id)]
    return AnswerOut.model_validate(items[-1])


async def _begun(playcall: Caller, conversation: str, query: TextIn) -> Begun:
    """Waits until the query is accepted, so that a refusal still gets its HTTP status."""
    items = playcall.companion.ask(conversation, query.text, id=query.id)
    return await anext(items), items


@router.post(f"{_HERE}/queries/stream", response_class=EventSourceResponse)
async def ask_streaming(begun: Annotated[Begun, Depends(_begun)]) -> AsyncIterator[ServerSentEvent]:
    """Ask, and get the `answer` as running, `chunk` and `call` events, and the `answer` as it ended."""
    first, rest = begun
    yield _event(first)
    try:
        async for item in rest:
            yield _event(item)
    except PlaycallError as error:
        yield ServerSentEvent(event="error", data=Problem.of(error.status, str(error)))


@router.post(f"{_HERE}/cancel")
async def cancel_query(playcall: Caller, conversation: str) -> AnswerOut:
    """Stop the running query. 409 if there is none."""
    if (cancelled := await playcall.companion.cancel(conversation)) is None:
        raise Conflict(NOT_RUNNING)
    return AnswerOut.model_validate(cancelled)


@router.websocket(f"{_HERE}/socket", dependencies=[Depends(_allowed)])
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
    return RecordsOut.model_validate(
        {
            "records": await playcall.companion.records(
                conversation, after=after, limit=limit, newest_first=newest_first
            )
        }
    )


@router.get("/answer-records/{record}")
async def get_answer_record(playcall: Caller, record: str) -> RecordOut:
    return RecordOut.model_validate(await playcall.companion.record(record))


@router.patch("/answer-records/{record}/feedback")
async def give_feedback(playcall: Caller, record: str, feedback: FeedbackIn) -> RecordOut:
    return RecordOut.model_validate(
        await playcall.companion.give_feedback(record, Feedback(**dict(feedback)))
    )


@router.post("/answer-records/{record}/decision")
async def decide_on_call(playcall: Caller, record: str, decision: DecisionIn) -> CallOut:
    """Confirm, revise or reject a proposed call, and wait for its result."""
    return CallOut.model_validate(
        await playcall.companion.decide(record, decision.decision, decision.arguments)
    )


@router.post("/tools/{tool}/trials")
async def try_tool(playcall: Caller, tool: str, trial: TrialIn) -> TrialOut:
    """Run one action of a tool alone, on a worker."""
    return TrialOut.model_validate(await playcall.companion.try_tool(tool, **dict(trial)))


def _event(item: Content | Chunk, id: str | None = None) -> ServerSentEvent:
    data = shaped(item)
    return ServerSentEvent(event=data.type, id=id, data=data)
