"""Anthropic's Messages API."""

from typing import Any

import anthropic
from pydantic_ai.models import anthropic as library
from pydantic_ai.providers.anthropic import AnthropicProvider

from playcall.core.model_messages import Prompt
from playcall.models.attempt import Attempt
from playcall.models.environment import ANTHROPIC, Environ
from playcall.models.library import VendorSdkModel
from playcall.models.sdk_http import sdk_client

# Newer models tie their reasoning to the prompt before it, which changes when older messages are summarised.
_DROP_STALE_REASONING = {"type": "adaptive", "block_binding": {"prefix_mismatch_behavior": "drop_block"}}


class AnthropicModel(VendorSdkModel):
    sdk = anthropic
    _client: anthropic.AsyncAnthropic

    def __init__(self, name: str, environ: Environ) -> None:
        url, key = ANTHROPIC.url_and_key(environ)
        http = sdk_client(url)
        client = anthropic.AsyncAnthropic(base_url=url, api_key=key, max_retries=0, http_client=http)
        model = library.AnthropicModel(name, provider=AnthropicProvider(anthropic_client=client))
        super().__init__("anthropic", name, model, client)

    def _settings(self, prompt: Prompt) -> dict[str, Any]:
        settings, profile = super()._settings(prompt), self._library_model.profile
        thinks = prompt.thinking != "none" or profile.get("thinking_always_enabled")
        if thinks and profile.get("anthropic_binds_thinking_blocks"):
            settings["anthropic_thinking"] = _DROP_STALE_REASONING
        return settings

    async def _list(self, attempt: Attempt) -> list[str]:
        with self._failures(attempt):
            return [model.id for model in (await self._client.models.list(limit=1000)).data]

    async def _serves_unlisted(self, attempt: Attempt) -> bool:
        """An alias is not listed, but can be looked up."""
        with self._failures(attempt):
            return (await self._client.models.retrieve(self.model)).lifecycle != "retired"
