"""The providers behind OpenAI's SDK: its own Responses API, Azure OpenAI and OpenRouter."""

from datetime import date
from typing import Any, cast

import openai
from pydantic_ai.messages import ModelResponse
from pydantic_ai.models import openrouter
from pydantic_ai.models.openai import OpenAIResponsesModel
from pydantic_ai.profiles.openai import OpenAIModelProfile
from pydantic_ai.providers.azure import AzureProvider
from pydantic_ai.providers.openai import OpenAIProvider
from pydantic_ai.providers.openrouter import OpenRouterProvider

from playcall.core.errors import SetupError
from playcall.models.attempt import Attempt
from playcall.models.environment import OPENAI_URL, OPENROUTER, Environ, api_key, setting
from playcall.models.library import VendorSdkModel
from playcall.models.picking import pick
from playcall.models.protocol import BadCredentials
from playcall.models.sdk_http import sdk_client

_AZURE_LISTING = "2022-12-01"
"""The last version of the API in which a key can list deployments. `v1` lists only what could be deployed."""
_NOT_STORED = {"openai_store": False}
"""By default the service would keep every conversation for 30 days."""


def _client(url: str, key: str) -> openai.AsyncOpenAI:
    return openai.AsyncOpenAI(base_url=url, api_key=key, max_retries=0, http_client=sdk_client(url))


class _OnOpenAISdk(VendorSdkModel):
    sdk = openai
    _client: openai.AsyncOpenAI


class OpenAIModel(_OnOpenAISdk):
    fixed_settings = _NOT_STORED

    def __init__(self, name: str, environ: Environ) -> None:
        url = setting(environ, "OPENAI_RESPONSES_BASE_URL") or OPENAI_URL
        client = _client(url, api_key(environ, "OPENAI_API_KEY"))
        model = OpenAIResponsesModel(name, provider=OpenAIProvider(openai_client=client))
        super().__init__("openai", name, model, client)

    async def _list(self, attempt: Attempt) -> list[str]:
        """A model stays in the list for a while after it is shut down."""
        with self._failures(attempt):
            listed, today = (await self._client.models.list()).data, date.today().isoformat()
            return [each.id for each in listed if not (each.shutdown_date and each.shutdown_date <= today)]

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


class AzureModel(_OnOpenAISdk):
    """The Responses API of Azure's `v1` endpoint. A model is named by its deployment."""

    fixed_settings = _NOT_STORED

    def __init__(self, deployment: str, environ: Environ) -> None:
        endpoint, key = setting(environ, "AZURE_OPENAI_ENDPOINT"), api_key(environ, "AZURE_OPENAI_API_KEY")
        # The portal shows the endpoint both bare and with the whole path of a request.
        self._root = f"{endpoint.partition('/openai/')[0].rstrip('/').removesuffix('/openai')}/openai"
        client = _client(f"{self._root}/v1", key)
        # The `v1` endpoint takes OpenAI's plain client.
        self._provider = AzureProvider(openai_client=cast(Any, client))
        model = OpenAIResponsesModel(deployment, provider=self._provider)
        super().__init__("azure", deployment, model, client)

    async def _deployments(self, attempt: Attempt) -> dict[str, str]:
        """The model behind each deployment."""
        with self._failures(attempt):
            listed: Any = await self._client.get(
                f"{self._root}/deployments",
                cast_to=object,
                options={"params": {"api-version": _AZURE_LISTING}, "headers": {"api-key": self._secret}},
            )
            return {each["id"]: each["model"] for each in listed["data"]}

    async def _list(self, attempt: Attempt) -> list[str]:
        """The one deployment that suits best, since its own name may say nothing about its model."""
        deployments = {model: name for name, model in (await self._deployments(attempt)).items()}
        return [deployments[best]] if (best := pick(list(deployments), "azure")) else []

    async def _check(self, attempt: Attempt) -> None:
        deployments = await self._deployments(attempt)
        self._require_among(deployments)
        # The rules and the price are the model's, whatever its deployment is called.
        if model := deployments.get(self.model):
            self._priced_as = model
            profile = OpenAIResponsesModel(model, provider=self._provider).profile
            self._use(OpenAIResponsesModel(self.model, provider=self._provider, profile=profile))


class OpenRouterModel(_OnOpenAISdk):
    def __init__(self, name: str, environ: Environ) -> None:
        if "/" not in name:
            raise SetupError(f"OpenRouter names a model with its maker, as in openrouter:MAKER/{name}.")
        client = _client(*OPENROUTER.url_and_key(environ))
        provider = OpenRouterProvider(openai_client=client)
        # Otherwise the library takes a stream that breaks off for a whole answer.
        profile = OpenAIModelProfile(openai_chat_streaming_requires_finish_reason=True)
        model = openrouter.OpenRouterModel(name, provider=provider, profile=profile)
        super().__init__("openrouter", name, model, client)

    def _billed(self, response: ModelResponse) -> float | None:
        details = response.provider_details or {}
        # With the user's own key for the provider behind it, OpenRouter's figure is only its fee.
        return None if details.get("is_byok") else details.get("cost")

    async def _list(self, attempt: Attempt) -> list[str]:
        with self._failures(attempt):
            listed: Any = await self._client.get("/models", cast_to=object)
            return [m["id"] for m in listed["data"] if "tools" in m.get("supported_parameters", ["tools"])]

    async def _check(self, attempt: Attempt) -> None:
        with self._failures(attempt):  # The list of models is public, so it proves nothing about the key.
            await self._client.get("/key", cast_to=object)
        listed = await self._list(attempt)
        # Routing suffixes such as `:nitro`, and presets, are not listed.
        if self.model.partition(":")[0] not in listed and "@" not in self.model:
            self._require_among(listed)
