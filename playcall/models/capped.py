"""Limits how many calls a worker has under way with a model, and measures them."""

import asyncio
import time
from collections.abc import Callable

from playcall.core import metrics
from playcall.core.model_messages import Answer, Prompt
from playcall.models.protocol import Model, ModelError, ModelUnavailable


class ConcurrencyLimited:
    """Calls over the cap wait in order, for at most `patience` seconds."""

    def __init__(self, model: Model, cap: int, patience: float = 20) -> None:
        self._model, self._slots, self._patience = model, asyncio.Semaphore(cap), patience
        self.name = model.name
        self._waiting = metrics.MODEL_WAITING.labels(self.name)
        self._running = metrics.MODEL_RUNNING.labels(self.name)

    @property
    def context_tokens(self) -> int | None:
        return self._model.context_tokens

    async def complete(self, prompt: Prompt, on_text: Callable[[str], None]) -> Answer:
        try:
            with self._waiting.track_inprogress():
                async with asyncio.timeout(self._patience if self._slots.locked() else None):
                    await self._slots.acquire()
        except TimeoutError:
            raise ModelUnavailable(f"{self.name} has as many calls as --max-model-calls allows.") from None
        began, outcome = time.monotonic(), "stopped"
        try:
            with self._running.track_inprogress():
                answer = await self._model.complete(prompt, on_text)
            outcome = "ok"
        except ModelError as error:
            outcome = "unavailable" if isinstance(error, ModelUnavailable) else "refused"
            raise
        finally:
            self._slots.release()
            metrics.MODEL_CALLS.labels(self.name, outcome).observe(time.monotonic() - began)
        for kind in ("input", "output", "cached"):
            metrics.MODEL_TOKENS.labels(self.name, kind).inc(max(getattr(answer.usage, kind), 0))
        return answer

    async def aclose(self) -> None:
        await self._model.aclose()
