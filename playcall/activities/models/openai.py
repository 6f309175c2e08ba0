"""Any server that speaks OpenAI's Chat Completions."""

import asyncio
import re
from collections.abc import AsyncIterator, Callable, Mapping
from contextlib import suppress
from typing import Any

import httpx
import msgspec

from playcall.activities.http import make_client, retry_after
from playcall.activities.models.attempt import THINKING_TOKENS, Attempt, Timeouts
from playcall.activities.models.openai_wire import CallDrafts, decode_chunk, request_body
from playcall.activities.models.seam import Blocked, ModelError
from playcall.playbooks.messages import Answer, Prompt, Usage

MAX_EVENT_BYTES = 4 * 1024 * 1024
DRAIN_SECONDS = 0.25

_ADJUSTABLE = ("max_tokens", "max_completion_tokens", "stream_options", "temperature")
_THINKS = re.compile(r"\b(gemini|gpt-[5-9]|o[1-9]\b)", re.I)
_UNSUPPORTED = re.compile(r"unsupported|not support|unknown|unrecognized|not permitted|not allowed", re.I)


class OpenAIModel:
    def __init__(
        self,
        name: str,
        *,
        model: str,
        base_url: str,
        key: str = "",
        timeouts: Timeouts | None = None,
        context_tokens: int | None = None,
        defaults: Mapping[str, Any] | None = None,
    ) -> None:
        """`defaults` are further fields for every request."""
        self.name = name
        self.context_tokens = context_tokens
        base = httpx.URL(base_url)
        path = base.path.rstrip("/").removesuffix("/chat/completions")
        self.url = base.copy_with(path=f"{path}/chat/completions", userinfo=b"")
        self._key = key
        self._timeouts = timeouts or Timeouts()
        self._signed = "gemini" in model.lower()
        self._thinking_tokens = THINKING_TOKENS if _THINKS.search(model) else 0
        self._defaults = {"model": model, "stream_options": {"include_usage": True}, **(defaults or {})}
        # Other servers may ignore the newer name without a word, and then write without limit.
        self._refused = {"max_tokens"} if base.host == "api.openai.com" else set()
        headers = {"content-type": "application/json", "accept-encoding": "identity"}
        if key:
            headers["authorization"] = f"Bearer {key}"
        timeout = httpx.Timeout(None, connect=self._timeouts.connect)
        self._clients = {
            reuse: make_client(timeout=timeout, headers=headers, reuse=reuse) for reuse in (True, False)
        }
        self._reuse = True
        # Kept out of the URL, which httpx logs.
        self._auth = httpx.BasicAuth(base.username, base.password) if base.userinfo else None

    async def complete(self, prompt: Prompt, on_text: Callable[[str], None]) -> Answer:
        attempt = Attempt(self.name, self._timeouts, on_text, self._key)
        async with attempt.running():
            while True:
                body, client = self._body(prompt), self._clients[self._reuse]
                request = client.build_request("POST", self.url, content=msgspec.json.encode(body))
                response = await client.send(request, stream=True, auth=self._auth)
                # llama.cpp hangs up after a stream without saying so, which would fail the next request.
                self._reuse = response.headers.get("server") != "llama.cpp"
                try:
                    if response.is_success:
                        return await _Reader(attempt).read(response, prompt)
                    detail = _explain(await _read_all(response.aiter_bytes()))
                finally:
                    await response.aclose()
                if not self._learn(response.status_code, detail, body):
                    raise _refusal(attempt, response.status_code, detail, retry_after(response.headers))

    async def aclose(self) -> None:
        for client in self._clients.values():
            await client.aclose()

    def _body(self, prompt: Prompt) -> dict[str, Any]:
        body = self._defaults | request_body(prompt, signed=self._signed)
        limit = "max_completion_tokens" if "max_tokens" in self._refused else "max_tokens"
        body[limit] = prompt.max_output_tokens + self._thinking_tokens
        if prompt.temperature is not None:
            body["temperature"] = prompt.temperature
        for field in self._refused:
            body.pop(field, None)
        return body

    def _learn(self, status: int, detail: str, body: dict[str, Any]) -> bool:
        """Notes an optional field that the server turned down, so that the request can go without it."""
        if status not in (400, 422) or not _UNSUPPORTED.search(detail):
            return False
        refused = {field for field in _ADJUSTABLE if field in body and field in detail}
        self._refused |= refused
        return bool(refused)


class _Reader:
    """Reads a successful response, whether the server streams it or not."""

    def __init__(self, attempt: Attempt) -> None:
        self._attempt = attempt
        self._drafts = CallDrafts()
        self._usage: Usage | None = None
        self._begun = False
        self._finish: str | None = None

    async def read(self, response: httpx.Response, prompt: Prompt) -> Answer:
        blocks = response.aiter_bytes()
        start = b""
        while not start and (block := await anext(blocks, None)) is not None:
            start = block.lstrip()
        if start.startswith(b"{"):
            self._take(start + await _read_all(blocks))
        elif start.startswith(b"<"):
            raise ModelError("The model server answered with a web page. Check OPENAI_BASE_URL.")
        elif await self._read_events(start, blocks):
            if self._begun:
                self._finish = self._finish or "stop"
            await _drain(blocks)
        if self._finish in (None, "error"):
            raise self._attempt.unavailable("stopped before its answer was complete.")
        if self._finish == "content_filter":
            raise Blocked("The provider's content filter blocked the model's answer.")
        truncated = self._finish == "length"
        return self._attempt.answer(prompt, self._drafts.calls(), self._usage, truncated=truncated)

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
            if len(rest) + len(data) > MAX_EVENT_BYTES:
                raise ModelError(f"The model server sent an event of over {MAX_EVENT_BYTES:,} bytes.")
            if (following := await anext(blocks, None)) is not None:
                block = following
            elif rest or data.strip():
                block = b"\n\n"
            else:
                return False

    def _take(self, data: bytes | bytearray) -> None:
        try:
            chunk = decode_chunk(data)
        except (msgspec.DecodeError, UnicodeDecodeError, RecursionError) as error:
            raise self._attempt.unavailable(f"sent an answer that cannot be read: {error}") from None
        if chunk.error:
            raise _refusal(self._attempt, _status_of(chunk.error), _explain(data), None)
        if usage := chunk.usage:
            details = usage.prompt_tokens_details
            self._usage = Usage(
                input=usage.prompt_tokens or 0,
                output=usage.completion_tokens or 0,
                cached=(details and details.cached_tokens) or 0,
            )
        if not chunk.choices:
            return
        self._begun = True
        choice = chunk.choices[0]
        self._finish = choice.finish_reason or self._finish
        if choice.message and not choice.delta:
            self._finish = self._finish or "stop"
        if delta := choice.delta or choice.message:
            if text := delta.text:
                self._attempt.say(text)
            for call in delta.tool_calls or ():
                self._attempt.count(self._drafts.add(call))
            if delta.content or text or delta.tool_calls or delta.reasoning or delta.reasoning_content:
                self._attempt.heard()


async def _drain(blocks: AsyncIterator[bytes]) -> None:
    """Reads a finished stream to its end, which lets its connection be used again."""
    with suppress(TimeoutError, httpx.RequestError):
        async with asyncio.timeout(DRAIN_SECONDS):
            async for _ in blocks:
                pass


async def _read_all(blocks: AsyncIterator[bytes]) -> bytes:
    body = bytearray()
    async for block in blocks:
        body += block
        if len(body) > MAX_EVENT_BYTES:
            raise ModelError(f"The model server sent a body of over {MAX_EVENT_BYTES:,} bytes.")
    return bytes(body)


def _explain(body: bytes | bytearray) -> str:
    """The message and code in an error's body, or else the body itself."""
    try:
        value = msgspec.json.decode(body)
    except (msgspec.DecodeError, UnicodeDecodeError, RecursionError):
        value = None
    match value:
        case {"error": {"message": str(message), "code": str(code)}}:
            return f"{message} [{code}]"
        case {"error": {"message": str(message)}} | {"error": str(message)} | {"message": str(message)}:
            return message
    return body.decode(errors="replace")


def _status_of(error: Any) -> int:
    """The status that an error inside a stream stands for."""
    match error:
        case {"code": int(code)} if 400 <= code < 600:
            return code
        case {"type": "invalid_request_error"}:
            return 400
    return 500


def _refusal(attempt: Attempt, status: int, detail: str, wait: float | None) -> ModelError:
    # OpenAI reports an empty account as a rate limit, but no wait mends it.
    return attempt.refusal(402 if "insufficient_quota" in detail else status, detail, wait)
