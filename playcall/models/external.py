"""Gives another package's model the timeouts, call ids and clean-up of text that built-in models have."""

from collections.abc import Iterator
from contextlib import contextmanager

import httpx

from playcall.core.model_messages import Prompt, Usage
from playcall.models.adapter import Adapter
from playcall.models.attempt import Attempt
from playcall.models.protocol import Model, ModelError


class ExternalModel(Adapter):
    def __init__(self, prefix: str, name: str, model: Model, price_list: str) -> None:
        super().__init__(prefix, name, secret="", price_list=price_list)
        self._model, self.context_tokens = model, model.context_tokens
        self._clients.push_async_callback(model.aclose)

    async def _send(self, request: Prompt, attempt: Attempt) -> None:
        def on_text(piece: str) -> None:
            attempt.heard()
            attempt.say(piece)

        with self._failures():
            answer = await self._model.complete(request, on_text)
        message = answer.message
        if not attempt.has_text:
            attempt.say(message.text)
        attempt.calls, attempt.parts = list(message.calls), list(message.parts)
        attempt.usage, attempt.truncated = answer.usage, answer.truncated
        attempt.signature = message.signature

    async def _check(self, attempt: Attempt) -> None:
        if check := getattr(self._model, "check", None):
            with self._failures():
                await check()

    @contextmanager
    def _failures(self) -> Iterator[None]:
        """Only the type of an unexpected error is reported, since its text may hold a key or a prompt."""
        try:
            yield
        except (ModelError, TimeoutError, httpx.RequestError):
            raise
        except Exception as error:
            raise ModelError(f"{self.name} failed with {type(error).__name__}.") from error
        finally:
            self.context_tokens = self._model.context_tokens

    def _priced(self, usage: Usage, served_by: str) -> Usage:
        """With no price list the cost is unknown, not zero."""
        return super()._priced(usage, served_by) if self.price_list else usage
