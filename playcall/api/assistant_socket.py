"""The assistant's WebSocket. An error ends the request that caused it, and the socket stays open."""

import asyncio
from collections.abc import AsyncIterator, Coroutine
from contextlib import suppress
from typing import Annotated, Any, Literal

from pydantic import BaseModel, Field, TypeAdapter, ValidationError
from starlette.websockets import WebSocket, WebSocketDisconnect

from playcall.api.bodies import DecisionIn, In, TextIn
from playcall.api.errors import Problem
from playcall.api.published import public
from playcall.core.errors import BadInput, Busy, Conflict, PlaycallError, TooLarge
from playcall.core.logs import log
from playcall.engine.companion.records import NOT_RUNNING, AssistantAnswer, Chunk, ToolUse
from playcall.gateway.companion.companion import Companion
from playcall.gateway.validation import MAX_TURN_BYTES

MAX_DECISIONS = 16


class QueryFrame(TextIn):
    type: Literal["query"]


class CancelFrame(In):
    type: Literal["cancel"]


class DecisionFrame(DecisionIn):
    type: Literal["decision"]
    record: str


Frame = QueryFrame | CancelFrame | DecisionFrame
FRAME: TypeAdapter[Frame] = TypeAdapter(Annotated[Frame, Field(discriminator="type")])


class ErrorFrame(Problem):
    type: str = "error"
    request: str = ""
    """The type of the frame that was refused."""


class AssistantSocket:
    """Frames take effect in the order in which they come. Only waiting for results is done in the background."""

    def __init__(self, socket: WebSocket, companion: Companion, conversation: str) -> None:
        self._socket, self._companion, self._conversation = socket, companion, conversation
        self._waiting: set[asyncio.Task[None]] = set()
        self._relaying: dict[str, asyncio.Task[None]] = {}

    async def serve(self) -> None:
        await self._socket.accept()
        try:
            while (message := await self._socket.receive())["type"] == "websocket.receive":
                await self._reporting("", self._read(message.get("text") or message.get("bytes") or ""))
        finally:
            for task in self._waiting:
                task.cancel()

    async def _read(self, data: str | bytes) -> None:
        if len(data) > MAX_TURN_BYTES:
            raise TooLarge(f"A frame may take up to {MAX_TURN_BYTES:,} bytes.")
        try:
            frame = FRAME.validate_json(data)
        except ValidationError as error:
            faults = (": ".join([*map(str, fault["loc"]), fault["msg"]]) for fault in error.errors()[:5])
            raise BadInput("; ".join(faults)[:1000]) from error
        await self._reporting(frame.type, self._apply(frame))

    async def _apply(self, frame: Frame) -> None:
        match frame:
            case QueryFrame():
                items = self._companion.ask(self._conversation, frame.text, id=frame.id)
                accepted = await anext(items)
                assert isinstance(accepted, AssistantAnswer), "a query's stream begins with its answer"
                await self._send(public(accepted))
                if accepted.id not in self._relaying:
                    relay = self._relaying[accepted.id] = self._in_background(frame, self._relay(items))
                    relay.add_done_callback(lambda _: self._relaying.pop(accepted.id))
            case CancelFrame():
                relaying = dict(self._relaying)
                if (cancelled := await self._companion.cancel(self._conversation)) is None:
                    raise Conflict(NOT_RUNNING)
                if own := relaying.get(cancelled.id):  # Its stream ends with the confirmation.
                    await own
                else:
                    await self._send(public(cancelled))
            case DecisionFrame():
                if len(self._waiting) > MAX_DECISIONS:
                    raise Busy(f"{MAX_DECISIONS} decisions already wait for their results.")
                self._in_background(frame, self._decide(frame))

    async def _relay(self, items: AsyncIterator[AssistantAnswer | Chunk | ToolUse]) -> None:
        async for item in items:
            await self._send(public(item))

    async def _decide(self, frame: DecisionFrame) -> None:
        await self._send(public(await self._companion.decide(frame.record, frame.decision, frame.arguments)))

    def _in_background(self, frame: Frame, work: Coroutine[Any, Any, None]) -> asyncio.Task[None]:
        task = asyncio.create_task(self._reporting(frame.type, work))
        self._waiting.add(task)
        task.add_done_callback(self._waiting.discard)
        return task

    async def _reporting(self, request: str, work: Coroutine[Any, Any, None]) -> None:
        try:
            await work
        except Exception as error:
            if not isinstance(error, PlaycallError):
                log.exception("socket request failed", conversation=self._conversation)
                error = PlaycallError("Something went wrong. The server's log has the cause.")
            await self._send(ErrorFrame(error=Problem.of(error.status, str(error)).error, request=request))

    async def _send(self, frame: BaseModel) -> None:
        with suppress(WebSocketDisconnect, RuntimeError):  # The reader sees the end of the socket too.
            await self._socket.send_text(frame.model_dump_json())
