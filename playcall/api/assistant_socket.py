"""The assistant's WebSocket. An error ends the request that caused it, and the socket stays open."""

import asyncio
from collections.abc import AsyncIterator, Coroutine
from contextlib import suppress
from typing import Any

from pydantic import BaseModel, ValidationError
from starlette.websockets import WebSocket, WebSocketDisconnect

from playcall.api.companion_shapes import FRAME, CancelFrame, DecisionFrame, Frame, QueryFrame, shaped
from playcall.api.errors import Problem
from playcall.core.errors import BadInput, Busy, Conflict, PlaycallError, TooLarge
from playcall.core.logs import log
from playcall.engine.companion.records import NOT_RUNNING, AssistantAnswer, Chunk, ToolUse
from playcall.gateway.companion.companion import Companion
from playcall.gateway.validation import MAX_TURN_BYTES

MAX_DECISIONS = 16


class ErrorFrame(Problem):
    type: str = "error"
    request: str = ""
    """The type of the frame that was refused."""


class AssistantSocket:
    """Frames take effect in the order in which they come; only the waiting goes on beside them."""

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
        await self._reporting(frame.type, self._obey(frame))

    async def _obey(self, frame: Frame) -> None:
        match frame:
            case QueryFrame():
                items = self._companion.ask(self._conversation, frame.text, id=frame.id)
                accepted = await anext(items)
                assert isinstance(accepted, AssistantAnswer), "a query's stream begins with its answer"
                await self._send(shaped(accepted))
                if accepted.id not in self._relaying:
                    relay = self._relaying[accepted.id] = self._beside(frame, self._relay(items))
                    relay.add_done_callback(lambda _: self._relaying.pop(accepted.id))
            case CancelFrame():
                relaying = dict(self._relaying)
                if (cancelled := await self._companion.cancel(self._conversation)) is None:
                    raise Conflict(NOT_RUNNING)
                if own := relaying.get(cancelled.id):  # Its stream ends with the confirmation.
                    await own
                else:
                    await self._send(shaped(cancelled))
            case DecisionFrame():
                if len(self._waiting) > MAX_DECISIONS:
                    raise Busy(f"{MAX_DECISIONS} decisions already wait for their results.")
                self._beside(frame, self._decide(frame))

    async def _relay(self, items: AsyncIterator[AssistantAnswer | Chunk | ToolUse]) -> None:
        async for item in items:
            await self._send(shaped(item))

    async def _decide(self, frame: DecisionFrame) -> None:
        await self._send(shaped(await self._companion.decide(frame.record, frame.decision, frame.arguments)))

    def _beside(self, frame: Frame, work: Coroutine[Any, Any, None]) -> asyncio.Task[None]:
        task = asyncio.create_task(self._reporting(frame.type, work))
        self._waiting.add(task)
        task.add_done_callback(self._waiting.discard)
        return task

    async def _reporting(self, request: str, work: Coroutine[Any, Any, None]) -> None:
        try:
            await work
        except Exception as error:
            if not isinstance(error, PlaycallError):
                log.exception("socket request broke", conversation=self._conversation)
                error = PlaycallError("Something broke. The server's log has the cause.")
            await self._send(ErrorFrame(error=Problem.of(error.status, str(error)).error, request=request))

    async def _send(self, frame: BaseModel) -> None:
        with suppress(WebSocketDisconnect, RuntimeError):  # The reader sees the end of the socket too.
            await self._socket.send_text(frame.model_dump_json())
