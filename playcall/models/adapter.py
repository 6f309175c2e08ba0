"""What every provider's adapter shares: fitting a prompt to the provider, and making an answer safe to use."""

import dataclasses
import re
from abc import ABC, abstractmethod
from collections.abc import Callable, Collection
from contextlib import AsyncExitStack, suppress
from typing import Any

from msgspec.structs import replace

from playcall.core.model_messages import Answer, ModelMessage, Prompt, Usage
from playcall.core.tokens import estimate_tokens
from playcall.models import prices
from playcall.models.attempt import SELF_HOSTED, Attempt, Timeouts
from playcall.models.protocol import ModelError, ModelUnavailable, NotFound, Rejected, UnknownModel
from playcall.models.quirks import Quirk, Quirks, fitted_messages, in_turns, with_settings
from playcall.models.renaming import Renaming, renaming_for
from playcall.models.reply_text import CleanText, Hold, ReasoningHistory
from playcall.playbooks.problem import suggest

CHECK_TIMEOUTS = Timeouts(first_token=5, total=5)
"""For listing the provider's models. A provider that is down delays start-up no longer than this."""
_NO_SUCH_MODEL = re.compile(
    r"invalid model|model.{0,120}not ((be )?found|exist|a valid)|model.not.found|model names are", re.I
)


class Adapter(ABC):
    """A `Model` that talks to a provider. A subclass writes the request and reads the answer."""

    context_tokens: int | None = None
    timeouts = Timeouts()
    notice = ""
    """A warning for start-up, such as that the provider is retiring the model."""
    joins_messages = True
    """Without this, messages are put in turns only for a server that has demanded it."""

    def __init__(self, prefix: str, model: str, *, secret: str, price_list: str) -> None:
        """`secret` is kept out of errors. `price_list` is for `prices.listing`; with none, calls are free."""
        self.name = f"{prefix}:{model}"
        self.model = model
        self.price_list = price_list
        self.quirks: Quirks = frozenset()
        self._closed = prices.is_closed(model)
        self.trust = ReasoningHistory(from_the_start=self._closed)
        self._secret = secret
        self._priced_as = model
        self._check_again = False
        self._clients = AsyncExitStack()
        if price_list:
            prices.listing(price_list, model)  # Loads the list now, and not in a customer's turn.

    @abstractmethod
    async def _send(self, request: Any, attempt: Attempt) -> None:
        """Send what `_request` gave, and put the answer in `attempt`."""

    async def aclose(self) -> None:
        await self._clients.aclose()

    async def _list(self, attempt: Attempt) -> list[str]:
        """The names of the models that these credentials can use. Spends no tokens."""
        return []

    def _request(self, prompt: Prompt, quirks: Quirks) -> Any:
        return prompt

    def _author(self, prompt: Prompt) -> str:
        """Earlier reasoning is sent back only if it was written under this same name."""
        return self.name

    async def _send_empty(self, attempt: Attempt) -> None:
        """Sends a request with no messages. It is refused, and the error tells whether the key and name are good."""
        raise NotImplementedError

    async def _check(self, attempt: Attempt) -> None:
        if self.model in (listed := await self._list(attempt)):
            return
        with suppress(NotFound):
            if await self._serves_unlisted(attempt):
                return
        self._require_among(listed)

    async def _serves_unlisted(self, attempt: Attempt) -> bool:
        return False

    async def _require_good_key(self, attempt: Attempt) -> None:
        """For a gateway that has refused to list its models, where a key may be good for calls alone."""
        with suppress(Rejected, NotFound):
            await self._send_empty(attempt)

    async def _require_served(self, listed: Collection[str], attempt: Attempt) -> None:
        """For a gateway, which may serve names that it does not list."""
        if not listed or self.model in listed:
            return
        try:
            await self._send_empty(attempt)
        except (NotFound, Rejected) as error:
            if isinstance(error, NotFound) or _NO_SUCH_MODEL.search(error.detail):
                self._require_among(listed)
        self.notice = f"{self.name} is not among the models that its server lists."

    def _require_among(self, listed: Collection[str]) -> None:
        if listed and self.model not in listed:
            remedy = suggest(self.model, listed)
            raise UnknownModel(f"{self.name} is not among the provider's models. {remedy}")

    async def list_models(self) -> list[str]:
        async with Attempt(self.name, CHECK_TIMEOUTS, self._secret).running() as attempt:
            return await self._list(attempt)

    async def check(self) -> None:
        """Spends no tokens. Only `BadCredentials` and `UnknownModel` show that the model cannot be used."""
        self._check_again = False
        try:
            async with Attempt(self.name, CHECK_TIMEOUTS, self._secret).running() as attempt:
                await self._check(attempt)
        except ModelUnavailable:
            self._check_again = True
            raise

    async def complete(self, prompt: Prompt, on_text: Callable[[str], None]) -> Answer:
        had_room = Quirk.THINKS in self.quirks
        answer = await self._complete(prompt, on_text)
        if self._check_again:  # The provider is up again, and the check finds the model's window and quirks.
            with suppress(ModelError):
                await self.check()
            self._check_again = False
        empty = answer.truncated and not (answer.message.text or answer.message.calls)
        if empty and Quirk.THINKS in self.quirks and not had_room:
            # The model was not known to reason, and its reasoning used up the output limit.
            again = await self._complete(prompt, on_text)
            return replace(again, usage=_added(answer.usage, again.usage))
        return answer

    async def _complete(self, prompt: Prompt, on_text: Callable[[str], None]) -> Answer:
        renaming, quirks = renaming_for(prompt.functions), self.quirks
        request = self._build(prompt, renaming, quirks)
        while True:
            try:
                async with self._attempt(prompt, on_text).running() as attempt:
                    await self._send(request, attempt)
                break
            except Rejected as rejection:
                suspected = (quirks | {quirk} for quirk in Quirk if quirk.words.search(rejection.detail))
                changes = ((each, self._build(prompt, renaming, each)) for each in suspected)
                change = None if attempt.has_text else next((c for c in changes if c[1] != request), None)
                if change is None:
                    raise
                quirks, request = change
        clean = attempt.text.clean()
        answer = attempt.answer(clean, renaming.functions, self._author(prompt))
        self._learn(prompt, attempt, clean, quirks)
        message = replace(answer.message, calls=tuple(map(renaming.from_wire, answer.message.calls)))
        if self.trust.has_leaked and attempt.may_be_reasoning(clean):
            message = ModelMessage()
        usage = answer.usage
        if not usage.input:
            read, written = estimate_tokens(prompt), estimate_tokens(message)
            usage = Usage(input=read, output=written, estimated=True, cost=usage.cost)
        return replace(answer, message=message, usage=self._priced(usage, attempt.served_by))

    def _build(self, prompt: Prompt, renaming: Renaming, quirks: Quirks) -> Any:
        messages = fitted_messages(renaming.to_wire(prompt.messages), self._author(prompt), quirks)
        fitted = replace(prompt, functions=renaming.functions, messages=messages)
        if (strict := Quirk.STRICT_TURNS in quirks) or self.joins_messages:
            fitted = in_turns(fitted, strict=strict)
        return self._request(with_settings(fitted, quirks, self.context_tokens), quirks)

    def _attempt(self, prompt: Prompt, on_text: Callable[[str], None]) -> Attempt:
        timeouts = self.timeouts
        if prompt.thinking in ("medium", "high"):  # Some providers send nothing while the model thinks.
            timeouts = dataclasses.replace(timeouts, first_token=timeouts.total, idle=timeouts.total)
        hold: Hold = ""
        if not self.trust.allows_streaming(prompt.thinking):
            # A busy CPU pauses even in the middle of reasoning.
            hold = "always" if self.trust.has_leaked or self.timeouts is SELF_HOSTED else "briefly"
        return Attempt(self.name, timeouts, self._secret, on_text, hold)

    def _learn(self, prompt: Prompt, attempt: Attempt, clean: CleanText, quirks: Quirks) -> None:
        """Remembers the quirks that belong to the model, and drops those that applied only to this request."""
        self.trust.note(prompt.thinking, clean, whole=not attempt.truncated)
        learned = set(quirks) - {Quirk.STALE_REASONING, Quirk.MAY_THINK}
        if (prompt.temperature or 0) > 1:  # That is beyond the range of some models that take a lower one.
            learned.discard(Quirk.NO_TEMPERATURE)
        cut_short = attempt.truncated and prompt.max_output_tokens > 1  # A limit of 1 only warms a cache.
        # A self-hosted server hides no reasoning, so there an empty answer is a call that was cut off.
        hidden = cut_short and not attempt.has_text and self.timeouts is not SELF_HOSTED
        if prompt.thinking == "none" and (attempt.reasoned or clean.reasoned or hidden):
            learned.add(Quirk.THINKS)
        if cut_short and attempt.may_be_reasoning(clean):
            learned.add(Quirk.MAY_THINK)
        self.quirks = self.quirks - {Quirk.MAY_THINK} | learned

    def _priced(self, usage: Usage, served_by: str) -> Usage:
        """An alias or a deployment's name says less about the price than the name in the answer does."""
        if usage.cost is not None:
            return usage
        if not self.price_list:
            return replace(usage, cost=0.0)
        listings = (prices.listing(self.price_list, name) for name in (served_by, self._priced_as) if name)
        found = next(filter(None, listings), None)
        return replace(usage, cost=found.cost(usage)) if found else usage


def _added(one: Usage, other: Usage) -> Usage:
    return Usage(
        input=one.input + other.input,
        output=one.output + other.output,
        cached=one.cached + other.cached,
        cache_written=one.cache_written + other.cache_written,
        estimated=one.estimated or other.estimated,
        cost=None if one.cost is None or other.cost is None else round(one.cost + other.cost, 9),
    )
