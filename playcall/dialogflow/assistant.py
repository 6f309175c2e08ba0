"""StreamingReactiveCompanionSuggestions: a human agent's questions to the companion, on one stream.

What goes wrong with one query travels in `status`, and the stream stays open.
"""

import asyncio
import time
from collections.abc import AsyncIterator, Coroutine
from typing import Any

from playcall.core.errors import BadInput, Busy, Conflict, PlaycallError
from playcall.dialogflow import names, suggestions
from playcall.dialogflow.conversations import participant_named
from playcall.dialogflow.names import Name
from playcall.dialogflow.status import Code, Status, status_of
from playcall.dialogflow.wire import Json, Message, timestamp
from playcall.engine.companion.records import BUSY, NOT_RUNNING, AssistantAnswer, Chunk, ToolUse
from playcall.gateway.client import Playcall
from playcall.gateway.service import new_id

MAX_DECISIONS = 16
"""Confirmed calls whose results one stream waits for."""
_MAX_UNSENT = 256


async def converse(playcall: Playcall, requests: AsyncIterator[Message]) -> AsyncIterator[Json]:
    """Ends once the client has closed its side, and all that it asked for has been answered."""
    if (first := await anext(requests, None)) is None:
        return
    await playcall.companion.check(names.parse(names.PARTICIPANT, first.participant).conversation)
    name, participant = await participant_named(playcall, first.participant)
    if participant.role != "person":
        raise BadInput("The participant must be a human agent.")
    stream = _AssistantStream(playcall, name)
    reading = asyncio.create_task(stream.read(first, requests))
    try:
        while isinstance(response := await stream.responses.get(), dict):
            yield response | {"send_time": timestamp(time.time())}
        if response:
            raise response
    finally:
        reading.cancel()


class _AssistantStream:
    def __init__(self, playcall: Playcall, name: Name) -> None:
        self._playcall, self._name = playcall, name
        self.responses: asyncio.Queue[Json | Exception | None] = asyncio.Queue(_MAX_UNSENT)
        """Ends with None, or with the error that ends the stream."""
        self._tasks = asyncio.TaskGroup()
        self._relaying: asyncio.Task[None] | None = None
        self._query = ""
        """The answer record of this stream's latest query."""
        self._deciding = 0

    async def read(self, first: Message, requests: AsyncIterator[Message]) -> None:
        """Requests take effect in the order in which they came. Only waiting happens in the background."""
        try:
            async with self._tasks:
                await self._take(first)
                async for request in requests:
                    if request.participant not in ("", self._name.text):
                        raise BadInput("A stream keeps the participant of its first request.")
                    await self._take(request)
        except ExceptionGroup as failures:
            await self.responses.put(failures.exceptions[0])
        else:
            await self.responses.put(None)

    async def _take(self, request: Message) -> None:
        id = new_id()
        match request.WhichOneof("input"):
            case "text_input":
                await self._reporting(id, self._ask(id, request.text_input))
            case "cancel_reactive_query":
                await self._reporting(id, self._cancel(id))
            case "suggestion_input":
                self._tasks.create_task(self._reporting(id, self._decide(id, request.suggestion_input)))

    async def _reporting(self, id: str, work: Coroutine[Any, Any, None]) -> None:
        try:
            await work
        except PlaycallError as error:
            busy = isinstance(error, Conflict) and str(error) == BUSY
            await self._report(id, Status(Code.ABORTED, BUSY) if busy else status_of(error), final=not busy)

    async def _ask(self, id: str, query: str) -> None:
        items = self._playcall.companion.ask(self._name.conversation, query, id=id)
        running = await anext(items)
        assert isinstance(running, AssistantAnswer), "a query begins with its answer, running"
        if self._relaying:  # The query before has ended, and its last response goes first.
            await self._relaying
        self._query = running.id
        self._relaying = self._tasks.create_task(self._reporting(id, self._relay(id, items)))

    async def _relay(self, id: str, items: AsyncIterator[AssistantAnswer | Chunk | ToolUse]) -> None:
        attempt, draft, sent = 0, "", ""
        async for item in items:
            if isinstance(item, Chunk):
                attempt, draft = item.attempt, (draft if item.attempt == attempt else "") + item.text
                # This protocol cannot take chunks back. If a retry changes the text, only the final response has it.
                if draft.startswith(sent) and draft != sent:
                    await self._send(id, response_chunk=draft[len(sent) :])
                    sent = draft
            elif isinstance(item, ToolUse):
                await self._send_call(id, item)
            else:
                await self._finish(id, item)

    async def _finish(self, id: str, answer: AssistantAnswer) -> None:
        if answer.state == "answered":
            response = suggestions.reactive_response(self._name, answer)
            record = suggestions.record_name(self._name, answer.id)
            await self._send(id, reactive_mode_final_response=response, answer_record=record, is_final=True)
        else:
            code = Code.CANCELLED if answer.state == "cancelled" else Code.INTERNAL
            await self._report(id, Status(code, answer.error))

    async def _cancel(self, id: str) -> None:
        if (cancelled := await self._playcall.companion.cancel(self._name.conversation)) is None:
            if self._relaying:
                await self._relaying
            raise Conflict(NOT_RUNNING)
        if cancelled.id != self._query:  # This stream's own query sends the confirmation as it ends.
            await self._finish(id, cancelled)

    async def _decide(self, id: str, given: Message) -> None:
        if self._deciding >= MAX_DECISIONS:
            raise Busy(f"{MAX_DECISIONS} calls are already under way on this stream.")
        self._deciding += 1
        try:
            use = await suggestions.decide(self._playcall, self._name, given)
        finally:
            self._deciding -= 1
        record = suggestions.record_name(self._name, use.id)
        await self._send_call(id, use, answer_record=record, is_final=self._idle)

    @property
    def _idle(self) -> bool:
        """Whether the client may send a query, as far as this stream knows."""
        return self._relaying is None or self._relaying is asyncio.current_task() or self._relaying.done()

    async def _send_call(self, id: str, use: ToolUse, **fields: object) -> None:
        events = {"tool_call_suggestions": suggestions.tool_calls(self._name, [use])}
        await self._send(id, intermediate_tool_call_events=events, **fields)

    async def _report(self, id: str, status: Status, *, final: bool = True) -> None:
        await self._send(id, status=status.as_json(), is_final=final and self._idle)

    async def _send(self, id: str, **fields: object) -> None:
        await self.responses.put(fields | {"text_message_id": id})
