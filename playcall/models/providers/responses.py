"""OpenAI's Responses API, and what all providers behind OpenAI's SDK share."""

from datetime import date
from typing import Any

import openai
from pydantic_ai.models import Model
from pydantic_ai.models.openai import OpenAIResponsesModel
from pydantic_ai.providers.openai import OpenAIProvider

from playcall.core.model_messages import Prompt
from playcall.models.attempt import Attempt, explain
from playcall.models.library import LibraryModel
from playcall.models.protocol import BadCredentials, ModelError
from playcall.models.sdk_http import sdk_client

NOT_STORED = {"openai_store": False}
"""By default the service would keep every conversation for 30 days."""


def openai_client(url: str, key: str) -> openai.AsyncOpenAI:
    return openai.AsyncOpenAI(base_url=url, api_key=key, max_retries=0, http_client=sdk_client(url))


class OnOpenAISdk(LibraryModel):
    def __init__(self, prefix: str, name: str, model: Model[Any], client: openai.AsyncOpenAI) -> None:
        super().__init__(prefix, name, model, secret=client.api_key, seller=prefix)
        self._client = client

    def _translated(self, error: Exception, attempt: Attempt) -> ModelError:
        if isinstance(error, openai.APIStatusError):
            return attempt.refusal(error.status_code, explain(error.body))
        if isinstance(error, openai.APIConnectionError):
            return attempt.disconnected(error.__cause__ or error, reached=False)
        return super()._translated(error, attempt)

    async def aclose(self) -> None:
        await self._client.close()


class OpenAIModel(OnOpenAISdk):
    def __init__(self, name: str, url: str, key: str) -> None:
        client = openai_client(url, key)
        model = OpenAIResponsesModel(name, provider=OpenAIProvider(openai_client=client))
        super().__init__("openai", name, model, client)

    def _settings(self, prompt: Prompt) -> dict[str, Any]:
        return super()._settings(prompt) | NOT_STORED

    async def _list(self, attempt: Attempt) -> list[str]:
        """A model stays in the list for a while after it is shut down."""
        with self._failures(attempt):
            listed, today = (await self._client.models.list()).data, date.today().isoformat()
            return [
                model.id for model in listed if not (model.shutdown_date and model.shutdown_date <= today)
            ]

    async def _knock(self, attempt: Attempt) -> None:
        with self._failures(attempt):
            await self._client.responses.create(model=self.model, input=[], store=False, max_output_tokens=16)

    async def _check(self, attempt: Attempt) -> None:
        try:
            listed = await self._list(attempt)
        except BadCredentials:
            await self._require_good_key(attempt)
        else:
            await self._require_served(listed, attempt)
