"""Reads a successful Chat Completions response, whether the server streams it or not."""

import asyncio
from collections.abc import AsyncIterator
from contextlib import suppress
from typing import Any

import httpx

from playcall.core.model_messages import Usage
from playcall.models.attempt import Attempt, explain
from playcall.models.json_server import decoded, read_all, require_bounded
from playcall.models.protocol import ModelError
from playcall.models.providers.chat_wire import CallDrafts, Chunk, Delta, ReasoningDraft

DRAIN_SECONDS = 0.25


class ChatReader:
    def __init__(self, attempt: Attempt) -> None:
        self.fingerprint: str | None = None
        self._attempt = attempt
        self._drafts = CallDrafts()
        self._reasoning = ReasoningDraft()
        self._begun = False
        self._finish: str | None = None

    async def read(self, blocks: AsyncIterator[bytes]) -> None:
        attempt, start = self._attempt, b""
        while not start and (block := await anext(blocks, None)) is not None:
            start = block.lstrip()
        if start.startswith(b"{"):
            self._take(start + await read_all(blocks))
        elif start.startswith(b"<"):
            raise ModelError("The model server answered with a web page. Check OPENAI_BASE_URL.")
        elif await self._read_events(start, blocks):
            if self._begun:
                self._finish = self._finish or "stop"
            await _drain(blocks)
        if self._finish in (None, "error", "insufficient_system_resource"):
            raise attempt.unavailable("stopped before its answer was complete.")
        if self._finish == "content_filter":
            raise attempt.blocked("the answer was withheld.")
        attempt.truncated = self._finish in ("length", "model_length")
        attempt.calls, attempt.parts = self._drafts.calls(), self._reasoning.parts()

    async def _read_events(self, block: bytes, blocks: AsyncIterator[bytes]) -> bool:
        """True once `[DONE]` comes. Splits bytes, since text would also split at U+2028 inside a string."""
        rest, data = b"", bytearray()
        while True:
            *lines, rest = (rest + block).split(b"\n")
            for line in lines:
                if line.startswith(b"data:"):
                    data += line[5:]
                elif not line.strip() and (event := data.strip()):
                    if event == b"[DONE]":
                        return True
                    self._take(event)
                    data.clear()
            require_bounded(len(rest) + len(data))
            if (following := await anext(blocks, None)) is not None:
                block = following
            elif rest or data.strip():
                block = b"\n\n"
            else:
                return False

    def _take(self, data: bytes | bytearray) -> None:
        attempt = self._attempt
        chunk = decoded(data, Chunk, attempt)
        if chunk.error:
            raise attempt.refusal(_status_of(chunk.error), explain(chunk.error))
        attempt.served_by = chunk.model or attempt.served_by
        self.fingerprint = chunk.system_fingerprint or self.fingerprint
        if usage := chunk.usage:
            read, written = usage.prompt_tokens_details, usage.completion_tokens_details
            # Some servers count reasoning only in the total.
            beyond_prompt = (usage.total_tokens or 0) - (usage.prompt_tokens or 0)
            attempt.usage = Usage(
                input=usage.prompt_tokens or 0,
                output=max(usage.completion_tokens or 0, beyond_prompt),
                cached=(read and read.cached_tokens) or 0,
                cache_written=(read and read.cache_write_tokens) or 0,
            )
            attempt.reasoned |= bool(written and written.reasoning_tokens)
        if not chunk.choices:
            return
        self._begun = True
        choice = chunk.choices[0]
        self._finish = choice.finish_reason or self._finish
        if choice.message and not choice.delta:
            self._finish = self._finish or "stop"
        if delta := choice.delta or choice.message:
            self._take_delta(delta)

    def _take_delta(self, delta: Delta) -> None:
        attempt = self._attempt
        if reasons := delta.reasoning or delta.reasoning_content or delta.reasoning_details:
            attempt.reasoned = True
            self._reasoning.add(delta)
        if text := delta.text:
            attempt.say(text)
        for call in delta.tool_calls or ():
            attempt.count(self._drafts.add(call))
        if delta.content or text or delta.tool_calls or reasons:
            attempt.heard()


async def _drain(blocks: AsyncIterator[bytes]) -> None:
    """Reads a finished stream to its end, which lets its connection be used again."""
    with suppress(TimeoutError, httpx.RequestError):
        async with asyncio.timeout(DRAIN_SECONDS):
            async for _ in blocks:
                pass


def _status_of(error: Any) -> int:
    """The status that an error inside a stream stands for."""
    match error:
        case {"code": int(code)} if 400 <= code < 600:
            return code
        case {"type": "invalid_request_error"}:
            return 400
    return 500
