"""OpenAI's Responses API, and what all providers behind OpenAI's SDK share."""

from datetime import date

import openai
from pydantic_ai.models.openai import OpenAIResponsesModel
from pydantic_ai.providers.openai import OpenAIProvider

from playcall.models.attempt import Attempt
from playcall.models.library import VendorSdkModel
from playcall.models.protocol import BadCredentials
from playcall.models.sdk_http import sdk_client

NOT_STORED = {"openai_store": False}
"""By default the service would keep every conversation for 30 days."""


def openai_client(url: str, key: str) -> openai.AsyncOpenAI:
    return openai.AsyncOpenAI(base_url=url, api_key=key, max_retries=0, http_client=sdk_client(url))


class OnOpenAISdk(VendorSdkModel):
    sdk = openai
    _client: openai.AsyncOpenAI


class OpenAIModel(OnOpenAISdk):
    fixed_settings = NOT_STORED

    def __init__(self, name: str, url: str, key: str) -> None:
        client = openai_client(url, key)
        model = OpenAIResponsesModel(name, provider=OpenAIProvider(openai_client=client))
        super().__init__("openai", name, model, client)

    async def _list(self, attempt: Attempt) -> list[str]:
        """A model stays in the list for a while after it is shut down."""
        with self._failures(attempt):
            listed, today = (await self._client.models.list()).data, date.today().isoformat()
            return [
                model.id for model in listed if not (model.shutdown_date and model.shutdown_date <= today)
            ]

    async def _send_empty(self, attempt: Attempt) -> None:
        with self._failures(attempt):
            await self._client.responses.create(model=self.model, input=[], store=False, max_output_tokens=16)

    async def _check(self, attempt: Attempt) -> None:
        try:
            listed = await self._list(attempt)
        except BadCredentials:
            await self._require_good_key(attempt)
        else:
            await self._require_served(listed, attempt)
