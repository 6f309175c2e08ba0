"""One request to a model: applies timeouts, collects the answer, and turns failures into errors."""

import asyncio
import re
import secrets
from collections.abc import AsyncIterator, Callable, Sequence
from contextlib import asynccontextmanager
from dataclasses import dataclass
from typing import Any, Self

import httpx
import msgspec

from playcall.core.model_messages import Answer, Call, Function, ModelMessage, ProviderPart, Usage
from playcall.models.protocol import (
    BadCredentials,
    Blocked,
    ModelError,
    ModelUnavailable,
    NotFound,
    PromptTooLong,
    Rejected,
)
from playcall.models.reply_text import CleanText, Hold, ReplyText
from playcall.models.written_calls import written_call

MAX_ANSWER_CHARACTERS = 256 * 1024
MAX_REASONING_BYTES = 64_000
"""Longer reasoning is not kept, since it would crowd the conversation out of its workflow and its prompts."""
MAX_CALLS = 128
MAX_DETAIL_CHARACTERS = 500
MADE_UP_ID = "pc0"
"""Begins the ids that an adapter had to make up."""

# No standard code marks these failures, so they are known by the words that providers use.
_OVERFLOW = re.compile(
    r"context[ _](length|size|window)|maximum context|maximum model length|(prompt|input) is too long"
    r"|input token count.{0,40}exceeds|too many input tokens",
    re.IGNORECASE,
)
_FILTERED = re.compile(
    r"content_filter|content_policy_violation|ResponsibleAIPolicyViolation|invalid_prompt"
    r"|content (management|filtering) policy|content exists risk|(input|prompt) was flagged",
    re.IGNORECASE,
)
_NO_CREDIT = re.compile(r"insufficient_quota|credit balance is too low|insufficient balance", re.IGNORECASE)
_BAD_KEY = re.compile(
    r"API[ _]key (not valid|expired|invalid|was reported as leaked)|security token|signature we calculated"
    r"|signature expired|authentication failed|invalid API key",
    re.IGNORECASE,
)
_LACKS_PERMISSION = re.compile(r"scope|permission|not supported by this API", re.IGNORECASE)


def arguments_of(call: Call) -> dict[str, Any]:
    """Always an object, since servers refuse a whole request over a past call whose arguments are not one."""
    return call.arguments if isinstance(call.arguments, dict) else {"invalid_json": call.arguments}


def parsed_arguments(text: str) -> dict[str, Any] | str:
    try:
        return msgspec.json.decode(text, type=dict) if text.strip() else {}
    except (msgspec.DecodeError, RecursionError):
        return text


@dataclass(frozen=True)
class Timeouts:
    """In seconds. Keep-alive comments do not count as an answer."""

    connect: float = 10
    first_token: float = 60
    idle: float = 30
    total: float = 180


# A CPU may need minutes to read a long prompt, and requests take turns.
SELF_HOSTED = Timeouts(first_token=900, idle=300, total=1800)


class Attempt:
    """An adapter calls `say` with the text as it comes, and fills in the public attributes."""

    def __init__(
        self,
        model: str,
        timeouts: Timeouts,
        secret: str,
        on_text: Callable[[str], None] = lambda text: None,
        hold: Hold = "",
    ) -> None:
        self.text = ReplyText(on_text, hold)
        self.calls: list[Call] = []
        self.parts: list[ProviderPart] = []
        self.signature: bytes | None = None
        self.usage = Usage()
        self.truncated = False
        self.reasoned = False
        """The provider reported reasoning, apart from the text."""
        self.served_by = ""
        """The provider's own name for the model that answered."""
        self._model, self._timeouts, self._secret = model, timeouts, secret
        self._size = 0
        self._loop = asyncio.get_running_loop()
        self._start = self._loop.time()
        self._deadline = asyncio.timeout(min(timeouts.first_token, timeouts.total))
        self._heard = False

    @asynccontextmanager
    async def running(self) -> AsyncIterator[Self]:
        """Applies the timeouts, and turns a network's failures into `ModelUnavailable`."""
        try:
            async with self._deadline:
                yield self
        except TimeoutError:
            what = "did not finish its answer" if self._heard else "did not answer"
            waited = self._loop.time() - self._start
            raise ModelUnavailable(f"{self._model} {what} in {waited:.0f} s.") from None
        except httpx.RequestError as error:
            reached = not isinstance(error, httpx.ConnectError | httpx.ConnectTimeout)
            raise self.disconnected(error, reached=reached) from None
        finally:
            self.text.stop()

    def heard(self) -> None:
        """Extends the deadline, since the model is writing or reasoning."""
        self._heard = True
        if not self._deadline.expired():
            idle_at = self._loop.time() + self._timeouts.idle
            self._deadline.reschedule(min(idle_at, self._start + self._timeouts.total))

    def count(self, characters: int) -> None:
        self._size += characters
        if self._size > MAX_ANSWER_CHARACTERS:
            raise ModelError(f"{self._model} sent an answer of over {MAX_ANSWER_CHARACTERS:,} characters.")

    def say(self, piece: str) -> None:
        self.count(len(piece))
        self.text.feed(piece)

    @property
    def has_text(self) -> bool:
        return self._size > 0

    def may_be_reasoning(self, clean: CleanText) -> bool:
        """The answer was cut short while its text was still held back."""
        return self.truncated and bool(self.text.hold) and not (clean.reasoned or self.reasoned or self.calls)

    def answer(self, clean: CleanText, functions: Sequence[Function], author: str) -> Answer:
        """Makes up the ids that are missing or repeated."""
        text, calls = clean.text, self.calls
        if written := written_call(text, functions):
            text, name = text[: written[0]], written[1]
            if all(call.name != name for call in calls):  # Otherwise it only repeats a real one.
                calls = [*calls, Call(id="", name=name or "unknown", as_text=True)]
        if not self.may_be_reasoning(clean):
            self.text.show_all(text)
        named: dict[str, Call] = {}
        for call in calls:
            if not call.id or call.id in named:
                # Nine letters and digits is the one form that every server, Mistral's too, takes back.
                call = msgspec.structs.replace(call, id=MADE_UP_ID + secrets.token_hex(3))
            named[call.id] = call
        if len(named) > MAX_CALLS:
            raise ModelError(f"{self._model} asked for over {MAX_CALLS} calls in one answer.")
        # Providers want their reasoning back only with calls.
        keep = self.calls and self.parts and len(msgspec.json.encode(self.parts)) <= MAX_REASONING_BYTES
        message = ModelMessage(
            text=text,
            calls=tuple(named.values()),
            signature=self.signature,
            parts=tuple(self.parts) if keep else (),
            author=author if keep else "",
        )
        return Answer(message=message, usage=self.usage, truncated=self.truncated)

    def unavailable(self, what: str) -> ModelUnavailable:
        return ModelUnavailable(f"{self._model} {self._clean(what)}")

    def disconnected(self, cause: BaseException, *, reached: bool) -> ModelUnavailable:
        what = "dropped the connection" if reached else "could not be reached"
        return self.unavailable(f"{what}: {str(cause) or type(cause).__name__}")

    def blocked(self, reason: str) -> Blocked:
        return Blocked(f"{self._model} was stopped by its content filter: {self._clean(reason)}")

    def refusal(self, status: int, detail: str, wait: float | None = None) -> ModelError:
        """The error for an HTTP status and the server's explanation."""
        message = f"{self._model} answered {status}: {self._clean(detail) or 'no reason given'}"
        # OpenAI calls this a rate limit, but waiting does not help.
        if status == 402 or _NO_CREDIT.search(detail):
            return ModelError(f"{message} (Check the account's credit.)")
        if status == 413 or (status != 429 and _OVERFLOW.search(detail)):
            return PromptTooLong(message)
        if status in (400, 403) and _FILTERED.search(detail):
            return Blocked(message)
        unknown_key = status == 401 and not _LACKS_PERMISSION.search(detail)
        if unknown_key or (status < 404 and _BAD_KEY.search(detail)):
            return BadCredentials(f"{message} (Check the API key or credentials.)")
        # llama.cpp reports what a chat template refuses as a fault of its own.
        if status in (400, 422) or (status == 500 and "must alternate" in detail):
            return Rejected(message, detail[: 4 * MAX_DETAIL_CHARACTERS])
        if status in (408, 409, 425, 429, 499) or (status >= 500 and status != 501):
            return ModelUnavailable(message, retry_after=wait)
        if status in (401, 403):
            return ModelError(f"{message} (Check what the API key or credentials may do.)")
        if status == 404 or status < 400:
            return NotFound(f"{message} (Check the model's name and the base URL.)")
        return ModelError(message)

    def _clean(self, detail: str) -> str:
        # A placeholder such as "x", for a server that wants no key, would only garble the message.
        if len(self._secret) > 3:
            detail = detail.replace(self._secret, "[key]")
        return " ".join(detail[:MAX_DETAIL_CHARACTERS].split())


def explain(body: Any) -> str:
    """The message and code in an error's body, which is bytes or parsed JSON, or else the body itself."""
    if isinstance(body, bytes | bytearray):
        try:
            body = msgspec.json.decode(body)
        except (msgspec.DecodeError, UnicodeDecodeError, RecursionError):
            return bytes(body).decode(errors="replace")
    match body:
        case [dict() as first, *_] | {"error": dict() | str() as first} | {"Error": dict() as first}:
            return explain(first)
        case {"message": str(message), "metadata": {"raw": raw}}:  # OpenRouter, of the provider behind it.
            return f"{message}: {explain(raw.encode() if isinstance(raw, str) else raw)}"
        case {"message": str(message), "code": str(code)} | {"Message": str(message), "Code": str(code)}:
            return f"{message} [{code}]"
        case {"message": str(message)} | str(message):
            return message
    return "" if body is None else msgspec.json.encode(body, enc_hook=str).decode()
