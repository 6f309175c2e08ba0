"""A model together with an agent's settings for it."""

from collections.abc import Callable

from msgspec.structs import replace

from playcall.core.errors import SetupError
from playcall.core.model_messages import Answer, Prompt
from playcall.models.by_name import Models
from playcall.models.prices import cost_at
from playcall.models.protocol import Model, ModelError
from playcall.playbooks.definitions.model import ModelOverride
from playcall.playbooks.release import Release


class ConfiguredModel:
    def __init__(self, model: Model, release: Release, own: ModelOverride) -> None:
        self._model, self._settings = model, release.agent.model.overridden(own)

    @classmethod
    async def among(cls, models: Models, release: Release, own: ModelOverride) -> "ConfiguredModel":
        """There is no fallback if the named model cannot be opened, since other models may not be allowed the data."""
        try:
            return cls(await models.get(own.name), release, own)
        except SetupError as error:
            raise ModelError(f"{own.name} cannot be used: {error}") from None

    @property
    def budget(self) -> int:
        """The most tokens for a prompt."""
        settings, window = self._settings, self._model.context_tokens
        if window is None:
            return settings.token_budget
        return min(settings.token_budget, window - min(settings.max_output_tokens, window // 4))

    async def answer(self, prompt: Prompt, on_text: Callable[[str], None]) -> tuple[str, Answer]:
        """Gives the name of the model that answered, and its answer."""
        settings = self._settings
        prompt = replace(
            prompt,
            thinking=settings.thinking,
            temperature=settings.temperature,
            max_output_tokens=settings.max_output_tokens,
        )
        return await self.plain_answer(prompt, on_text)

    async def plain_answer(self, prompt: Prompt, on_text: Callable[[str], None]) -> tuple[str, Answer]:
        """The same for a prompt that has settings of its own."""
        answer = await self._model.complete(prompt, on_text)
        name = answer.model or self._model.name
        if price := self._settings.prices.get(name):
            answer = replace(answer, usage=replace(answer.usage, cost=cost_at(price, answer.usage)))
        return name, answer
