"""Azure OpenAI, through the Responses API of its `v1` endpoint. A model is named by its deployment."""

from typing import Any, cast

from pydantic_ai.models.openai import OpenAIResponsesModel
from pydantic_ai.providers.azure import AzureProvider

from playcall.models.attempt import Attempt
from playcall.models.environment import Environ, api_key, setting
from playcall.models.picking import pick
from playcall.models.providers.responses import NOT_STORED, OnOpenAISdk, openai_client

_LISTING_VERSION = "2022-12-01"
"""The last version of the API in which a key can list deployments. `v1` lists only what could be deployed."""


class AzureModel(OnOpenAISdk):
    fixed_settings = NOT_STORED

    def __init__(self, deployment: str, environ: Environ) -> None:
        endpoint, key = setting(environ, "AZURE_OPENAI_ENDPOINT"), api_key(environ, "AZURE_OPENAI_API_KEY")
        # The portal shows the endpoint both bare and with the whole path of a request.
        self._root = f"{endpoint.partition('/openai/')[0].rstrip('/').removesuffix('/openai')}/openai"
        client = openai_client(f"{self._root}/v1", key)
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
                options={"params": {"api-version": _LISTING_VERSION}, "headers": {"api-key": self._secret}},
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
