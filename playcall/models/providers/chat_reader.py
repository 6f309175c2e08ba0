"""Reads a successful Chat Completions response, whether the server streams it or not."""

import asyncio
from collections.abc import AsyncIterator
from contextlib import suppress
from typing import Any

import httpx
import msgspec

from playcall.core.model_messages import Call, ProviderPart, Usage
from playcall.models.attempt import Attempt, explain, parsed_arguments
from playcall.models.json_server import decoded, read_all, require_bounded
from playcall.models.protocol import ModelError

DRAIN_SECONDS = 0.25


class _FunctionDelta(msgspec.Struct):
    name: str | None = None
    arguments: Any = None


class _Google(msgspec.Struct):
    thought_signature: bytes | None = None


class _Extra(msgspec.Struct):
    google: _Google | None = None


class _CallDelta(msgspec.Struct):
    index: int | None = None
    id: str | None = None
    function: _FunctionDelta | None = None
    extra_content: _Extra | None = None


class _Part(msgspec.Struct):
    type: str = "text"
    text: str = ""


class _Delta(msgspec.Struct):
    content: str | list[_Part] | None = None
    refusal: str | None = None
    tool_calls: list[_CallDelta] | None = None
    reasoning: Any = None
    reasoning_content: Any = None
    reasoning_details: list[dict[str, Any]] | None = None

    @property
    def text(self) -> str:
        if isinstance(self.content, list):
            return "".join(part.text for part in self.content if part.type == "text")
        return self.content or self.refusal or ""


class _Choice(msgspec.Struct):
    delta: _Delta | None = None
    message: _Delta | None = None
    finish_reason: str | None = None


class _Details(msgspec.Struct):
    cached_tokens: int | None = None
    cache_write_tokens: int | None = None
    reasoning_tokens: int | None = None


class _Usage(msgspec.Struct):
    prompt_tokens: int | None = None
    completion_tokens: int | None = None
    total_tokens: int | None = None
    prompt_tokens_details: _Details | None = None
    completion_tokens_details: _Details | None = None


class _Chunk(msgspec.Struct):
    """One event of a stream, or a whole answer."""

    choices: list[_Choice] | None = None
    usage: _Usage | None = None
    error: Any = None
    model: str | None = None
    system_fingerprint: str | None = None


class _CallDraft:
    """Joins the fragments of a call. Servers variously omit or repeat the index, the id and the name."""

    def __init__(self) -> None:
        self.id = self.name = ""
        self.arguments: list[str] = []
        self.signature: bytes | None = None

    def ends_before(self, id: str | None, name: str | None, text: str) -> bool:
        if not (name and self.name):
            return False
        if name != self.name or (id and self.id and id != self.id):
            return True
        return text.startswith("{") and any(self.arguments) and isinstance(self.call().arguments, dict)

    def call(self) -> Call:
        arguments = parsed_arguments("".join(self.arguments))
        return Call(id=self.id, name=self.name, arguments=arguments, signature=self.signature)


class _ReasoningDraft:
    """Joins the fragments of a model's reasoning, and remembers the field in which it must go back."""

    def __init__(self) -> None:
        self._field = ""
        self._text: list[str] = []
        self._details: list[dict[str, Any]] = []

    def add(self, delta: _Delta) -> None:
        if isinstance(text := delta.reasoning_content or delta.reasoning, str):
            self._field = "reasoning_content" if delta.reasoning_content else "reasoning"
            self._text.append(text)
        for detail in delta.reasoning_details or ():
            last = self._details[-1] if self._details else {}
            key = "summary" if detail.get("type") == "reasoning.summary" else "text"
            if "data" not in detail and last and all(last.get(k) == detail.get(k) for k in ("type", "index")):
                joined = f"{last.get(key) or ''}{detail.get(key) or ''}"
                last |= {name: value for name, value in detail.items() if value} | {key: joined}
            else:
                self._details.append(detail)

    def parts(self) -> list[ProviderPart]:
        kept = {"reasoning_details": self._details} if self._details else {self._field: "".join(self._text)}
        return [ProviderPart(kind="reasoning", details=kept)] if self._details or self._text else []


class ChatReader:
    def __init__(self, attempt: Attempt) -> None:
        self.fingerprint: str | None = None
        self._attempt = attempt
        self._drafts: list[_CallDraft] = []
        self._latest: dict[int | None, _CallDraft] = {}
        self._reasoning = _ReasoningDraft()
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
        attempt.calls, attempt.parts = [draft.call() for draft in self._drafts], self._reasoning.parts()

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
        chunk = decoded(data, _Chunk, attempt)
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

    def _take_delta(self, delta: _Delta) -> None:
        attempt = self._attempt
        if reasons := delta.reasoning or delta.reasoning_content or delta.reasoning_details:
            attempt.reasoned = True
            self._reasoning.add(delta)
        if text := delta.text:
            attempt.say(text)
        for call in delta.tool_calls or ():
            self._take_call(call)
        if delta.content or text or delta.tool_calls or reasons:
            attempt.heard()

    def _take_call(self, delta: _CallDelta) -> None:
        function = delta.function or _FunctionDelta()
        if not isinstance(text := function.arguments or "", str):
            text = msgspec.json.encode(text).decode()
        draft = self._latest.get(delta.index)
        if draft is None or draft.ends_before(delta.id, function.name, text):
            draft = self._latest[delta.index] = _CallDraft()
            self._drafts.append(draft)
        draft.id = draft.id or delta.id or ""
        draft.name = draft.name or function.name or ""
        draft.arguments.append(text)
        if delta.extra_content and delta.extra_content.google:
            draft.signature = delta.extra_content.google.thought_signature
        self._attempt.count(len(text) + 1)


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
