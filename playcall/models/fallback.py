"""A second model, which answers while the first cannot."""

import time
from collections.abc import Callable

from msgspec.structs import replace

from playcall.core.logs import log
from playcall.core.model_messages import Answer, Prompt
from playcall.models.protocol import Blocked, Model, ModelError, ModelUnavailable, PromptTooLong

_MAX_COOLDOWN = 300


class WithFallback:
    """After a failure the first model is skipped for `rest` seconds, so that turns do not all wait for it to fail."""

    def __init__(self, first: Model, second: Model, rest: float = 15) -> None:
        self._second, self._rest = second, rest
        self._back_at = 0.0
        self.name = first.name
        self.first = first

    @property
    def context_tokens(self) -> int | None:
        return min(filter(None, (self.first.context_tokens, self._second.context_tokens)), default=None)

    async def complete(self, prompt: Prompt, on_text: Callable[[str], None]) -> Answer:
        resting = time.monotonic() < self._back_at
        one, other = (self._second, self.first) if resting else (self.first, self._second)
        streamed: list[str] = []

        def pass_on(text: str) -> None:
            streamed.append(text)
            on_text(text)

        try:
            return await self._ask(one, prompt, pass_on)
        except (Blocked, PromptTooLong):  # The prompt is at fault, so another model would not help.
            raise
        except ModelError as error:
            if streamed:  # The text already streamed must be withdrawn first, which a new attempt does.
                raise ModelUnavailable(str(error)) from None
            earlier = error
        try:
            return await self._ask(other, prompt, on_text)
        except (Blocked, PromptTooLong, ModelUnavailable):
            raise
        except ModelError:  # A fallback with a bad key must not cost the first model its retries.
            raise earlier from None

    async def _ask(self, model: Model, prompt: Prompt, on_text: Callable[[str], None]) -> Answer:
        try:
            answer = await model.complete(prompt, on_text)
        except (Blocked, PromptTooLong):
            raise
        except ModelError as error:
            # The provider's own words follow the colon, and may quote the prompt.
            log.warning("model passed over", model=model.name, error=str(error).partition(": ")[0])
            asked = (error.retry_after or 0) if isinstance(error, ModelUnavailable) else 0
            rest = max(self._rest, min(asked, _MAX_COOLDOWN)) if model is self.first else 0
            self._back_at = time.monotonic() + rest
            raise
        return answer if model is self.first else replace(answer, model=model.name)

    async def aclose(self) -> None:
        await self.first.aclose()
        await self._second.aclose()
