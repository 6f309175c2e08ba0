"""OpenRouter. A model is named as there, such as `anthropic/NAME`."""

from typing import Any

from pydantic_ai.messages import ModelResponse
from pydantic_ai.models import openrouter
from pydantic_ai.profiles.openai import OpenAIModelProfile
from pydantic_ai.providers.openrouter import OpenRouterProvider

from playcall.core.errors import SetupError
from playcall.models.attempt import Attempt
from playcall.models.environment import Environ, api_key, setting
from playcall.models.providers.responses import OnOpenAISdk, openai_client
from playcall.models.registry import OPENROUTER_URL


class OpenRouterModel(OnOpenAISdk):
    def __init__(self, name: str, environ: Environ) -> None:
        if "/" not in name:
            raise SetupError(f"OpenRouter names a model with its maker, as in openrouter:MAKER/{name}.")
        url = setting(environ, "OPENROUTER_BASE_URL") or OPENROUTER_URL
        client = openai_client(url, api_key(environ, "OPENROUTER_API_KEY"))
        # Otherwise the library takes a stream that breaks off for a whole answer.
        profile = OpenAIModelProfile(openai_chat_streaming_requires_finish_reason=True)
        model = openrouter.OpenRouterModel(
            name, provider=OpenRouterProvider(openai_client=client), profile=profile
        )
        super().__init__("openrouter", name, model, client)

    def _billed(self, response: ModelResponse) -> float | None:
        details = response.provider_details or {}
        # With the user's own key for the provider behind it, OpenRouter's figure is only its fee.
        return None if details.get("is_byok") else details.get("cost")

    async def _list(self, attempt: Attempt) -> list[str]:
        with self._failures(attempt):
            listed: Any = await self._client.get("/models", cast_to=object)
            return [
                each["id"]
                for each in listed["data"]
                if "tools" in each.get("supported_parameters", ["tools"])
            ]

    async def _check(self, attempt: Attempt) -> None:
        with self._failures(attempt):  # The list of models is public, so it proves nothing about the key.
            await self._client.get("/key", cast_to=object)
        listed = await self._list(attempt)
        # Routing suffixes such as `:nitro`, and presets, are not listed.
        if self.model.partition(":")[0] not in listed and "@" not in self.model:
            self._require_among(listed)
