"""Gemini, through the Gemini API or Vertex AI."""

import httpx2
from google.auth import exceptions as auth_errors
from google.genai import errors
from pydantic_ai.models.google import GoogleModel
from pydantic_ai.providers.google import GoogleProvider
from pydantic_ai.providers.google_cloud import GoogleCloudProvider

from playcall.models import prices
from playcall.models.attempt import Attempt
from playcall.models.environment import Environ, gemini_key
from playcall.models.library import LibraryModel
from playcall.models.protocol import BadCredentials, ModelError
from playcall.models.providers.gemini_client import gemini_client, gemini_models


class GeminiModel(LibraryModel):
    fixed_settings = {"thinking_summary": False}

    def __init__(self, name: str, environ: Environ) -> None:
        self._client, http = gemini_client(environ)
        provider = (GoogleCloudProvider if self._client.vertexai else GoogleProvider)(client=self._client)
        # The library goes by a model's name, and the price list knows which model an alias stands for.
        meant = prices.listing("google", name) if name.endswith("-latest") else None
        profile = GoogleModel(meant.model.id, provider=provider).profile if meant else None
        model = GoogleModel(name, provider=provider, profile=profile)
        super().__init__("gemini", name, model, secret=gemini_key(environ), price_list="google")
        self._clients.callback(self._client.close)
        self._clients.push_async_callback(http.aclose)

    async def _list(self, attempt: Attempt) -> list[str]:
        with self._failures(attempt):
            return await gemini_models(self._client)

    async def _serves_unlisted(self, attempt: Attempt) -> bool:
        """Aliases and tuned models may not be listed."""
        with self._failures(attempt):
            await self._client.aio.models.get(model=self.model)
        return True

    def _translated(self, error: Exception, attempt: Attempt) -> ModelError:
        cause = error.__cause__ if isinstance(error.__cause__, auth_errors.GoogleAuthError) else error
        match cause:
            case errors.APIError():
                return attempt.refusal(cause.code or 500, str(cause.message or ""))
            case httpx2.RequestError():
                return attempt.disconnected(cause, reached=not isinstance(cause, httpx2.ConnectError))
            case auth_errors.TransportError() | auth_errors.GoogleAuthError(retryable=True):
                return attempt.unavailable("could not renew its Google credentials.")
            case auth_errors.GoogleAuthError():
                return BadCredentials(
                    f"Google Cloud credentials are missing or were refused ({type(cause).__name__}). "
                    "Run `gcloud auth application-default login`, or set GOOGLE_APPLICATION_CREDENTIALS."
                )
        return super()._translated(error, attempt)
