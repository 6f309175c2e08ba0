"""What all adapters do during one attempt: keep time, cap the answer and put failures into words."""

import asyncio
import re
import secrets
from collections.abc import AsyncIterator, Callable, Iterable
from contextlib import asynccontextmanager
from dataclasses import dataclass
from typing import Any

import httpx
import msgspec

from playcall.activities.models.seam import ModelError, ModelUnavailable, PromptTooLong
from playcall.playbooks.messages import Answer, Call, ModelMessage, Prompt, Usage
from playcall.playbooks.tokens import estimate_tokens

MAX_ANSWER_CHARACTERS = 256 * 1024
MAX_CALLS = 128
MAX_DETAIL_CHARACTERS = 500
THINKING_TOKENS = 6144
"""Added to the output limit of a model that thinks first, since its thoughts count against that limit."""
UNSIGNED = "skip_thought_signature_validator"
"""What Google documents as the thought signature for a call that Gemini did not make."""
MADE_UP_ID = "pc0"
"""Begins the ids that an adapter had to make up."""

# No standard code marks an overflow. These are the words of OpenAI, vLLM, llama.cpp, Anthropic and Gemini.
_OVERFLOW = re.compile(
    r"context[ _](length|size|window)|maximum context|maximum model length|(prompt|input) is too long"
    r"|input token count.{0,40}exceeds",
    re.IGNORECASE,
)


def arguments_of(call: Call) -> dict[str, Any]:
    """Always an object, since servers refuse a whole request over a past call whose arguments are not one."""
    return call.arguments if isinstance(call.arguments, dict) else {"invalid_json": call.arguments}


@dataclass(frozen=True)
class Timeouts:
    """In seconds. Keep-alive comments do not count as an answer."""

    connect: float = 10
    first_token: float = 60
    idle: float = 30
    total: float = 180


class Attempt:
    """Collects one answer."""

    def __init__(self, model: str, timeouts: Timeouts, on_text: Callable[[str], None], secret: str) -> None:
        self._model = model
        self._timeouts = timeouts
        self._on_text = on_text
        self._secret = secret
        self._text: list[str] = []
        self._size = 0
        self._loop = asyncio.get_running_loop()
        self._start = self._loop.time()
        self._deadline = asyncio.timeout(min(timeouts.first_token, timeouts.total))
        self._heard = False

    @asynccontextmanager
    async def running(self) -> AsyncIterator[None]:
        """Applies the timeouts, and turns a network's failures into `ModelUnavailable`."""
        try:
            async with self._deadline:
                yield
        except TimeoutError:
            what = "did not finish its answer" if self._heard else "did not answer"
            waited = self._loop.time() - self._start
            raise ModelUnavailable(f"{self._model} {what} in {waited:.0f} s.") from None
        except httpx.RequestError as error:
            reached = not isinstance(error, httpx.ConnectError | httpx.ConnectTimeout)
            what = "dropped the connection" if reached else "could not be reached"
            raise self.unavailable(f"{what}: {str(error) or type(error).__name__}") from None

    def heard(self) -> None:
        """The model is writing or thinking, so it gets more time."""
        self._heard = True
        if not self._deadline.expired():
            self._deadline.reschedule(
                min(self._loop.time() + self._timeouts.idle, self._start + self._timeouts.total)
            )

    def count(self, characters: int) -> None:
        self._size += characters
        if self._size > MAX_ANSWER_CHARACTERS:
            raise ModelError(f"{self._model} sent an answer of over {MAX_ANSWER_CHARACTERS:,} characters.")

    def say(self, text: str) -> None:
        self.count(len(text))
        self._text.append(text)
        self._on_text(text)

    def unavailable(self, what: str) -> ModelUnavailable:
        return ModelUnavailable(f"{self._model} {self._clean(what)}")

    def refusal(self, status: int, detail: str, wait: float | None = None) -> ModelError:
        """The error for an HTTP status and the server's explanation."""
        message = f"{self._model} answered {status}: {self._clean(detail) or 'no reason given'}"
        if status == 413 or (status != 429 and _OVERFLOW.search(detail)):
            return PromptTooLong(message)
        if status in (408, 409, 425, 429, 499) or (status >= 500 and status != 501):
            return ModelUnavailable(message, retry_after=wait)
        if status in (401, 403):
            message += " (Check the API key or credentials.)"
        elif status == 404 or status < 400:
            message += " (Check the model's name and the base URL.)"
        return ModelError(message)

    def answer(
        self,
        prompt: Prompt,
        calls: Iterable[Call],
        usage: Usage | None,
        *,
        truncated: bool,
        signature: bytes | None = None,
    ) -> Answer:
        """Makes up the ids that are missing or repeated, and estimates the usage if none came."""
        named: dict[str, Call] = {}
        for call in calls:
            if not call.id or call.id in named:
                # Nine letters and digits is the one form that every server, Mistral's too, takes back.
                call = msgspec.structs.replace(call, id=MADE_UP_ID + secrets.token_hex(3))
            named[call.id] = call
        if len(named) > MAX_CALLS:
            raise ModelError(f"{self._model} asked for over {MAX_CALLS} calls in one answer.")
        message = ModelMessage(text="".join(self._text), calls=tuple(named.values()), signature=signature)
        if usage is None or not usage.input:
            usage = Usage(input=estimate_tokens(prompt), output=estimate_tokens(message))
        return Answer(message=message, usage=usage, truncated=truncated)

    def _clean(self, detail: str) -> str:
        # A placeholder such as "x", for a server that wants no key, would only garble the message.
        if len(self._secret) > 3:
            detail = detail.replace(self._secret, "[key]")
        return " ".join(detail[:MAX_DETAIL_CHARACTERS].split())
