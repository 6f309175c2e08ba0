"""Gemini, through the Gemini API or Vertex AI."""

import ssl
from collections.abc import AsyncGenerator, Callable, Mapping
from contextlib import aclosing
from typing import cast

import httpx
from google import genai
from google.auth import exceptions as auth_errors
from google.auth.credentials import Credentials
from google.genai import errors, types

from playcall.activities.http import make_client, retry_after, ssl_context
from playcall.activities.models.attempt import Attempt, Timeouts
from playcall.activities.models.choice import gemini_key, gemini_service, setting, uses_vertex
from playcall.activities.models.gemini_contents import config_for, contents_for
from playcall.activities.models.seam import Blocked, ModelError
from playcall.playbooks.messages import Answer, Call, Prompt, Usage

_COMPLETE = {"STOP", "MAX_TOKENS"}
_WORTH_ANOTHER_TRY = {
    "MALFORMED_FUNCTION_CALL",
    "MALFORMED_RESPONSE",
    "UNEXPECTED_TOOL_CALL",
    "TOO_MANY_TOOL_CALLS",
    "OTHER",
}


def gemini_client(
    environ: Mapping[str, str], http: httpx.AsyncClient, credentials: Credentials | None = None
) -> genai.Client:
    """The SDK's client, without retries. It sends through `http`, which the caller closes.

    With a project and no `credentials`, Vertex AI uses Application Default Credentials.
    """
    gemini_service(environ)
    vertex = uses_vertex(environ)
    project = setting(environ, "GOOGLE_CLOUD_PROJECT") if vertex else ""
    # Left alone, the SDK loads the certificates three times, for clients that are never used.
    verify: dict[str, ssl.SSLContext] = {"verify": ssl_context()}
    options = types.HttpOptions(
        base_url=setting(environ, "GOOGLE_VERTEX_BASE_URL" if vertex else "GOOGLE_GEMINI_BASE_URL") or None,
        retry_options=types.HttpRetryOptions(attempts=1),
        httpx_async_client=http,
        client_args=verify,
        async_client_args={"ssl": ssl_context(), **verify},
    )
    if not project:
        return genai.Client(vertexai=vertex, api_key=gemini_key(environ), http_options=options)
    location = setting(environ, "GOOGLE_CLOUD_LOCATION") or "global"
    return genai.Client(
        vertexai=True, project=project, location=location, credentials=credentials, http_options=options
    )


class GeminiModel:
    context_tokens: int | None = None

    def __init__(
        self,
        model: str,
        environ: Mapping[str, str],
        *,
        credentials: Credentials | None = None,
        timeouts: Timeouts | None = None,
    ) -> None:
        self.name = f"gemini:{model}"
        self._model = model
        self._key = gemini_key(environ)
        self._timeouts = timeouts or Timeouts()
        self._http = make_client()
        self._client = gemini_client(environ, self._http, credentials)

    async def complete(self, prompt: Prompt, on_text: Callable[[str], None]) -> Answer:
        attempt = Attempt(self.name, self._timeouts, on_text, self._key)
        contents, config = contents_for(prompt.messages), config_for(prompt)
        reader = _Reader(attempt, self.name)
        try:
            async with attempt.running():
                stream = await self._client.aio.models.generate_content_stream(
                    model=self._model, contents=contents, config=config
                )
                async with aclosing(cast(AsyncGenerator[types.GenerateContentResponse], stream)) as chunks:
                    async for chunk in chunks:
                        reader.take(chunk)
        except errors.APIError as error:
            raise attempt.refusal(error.code or 500, str(error.message or ""), _wait(error)) from None
        except auth_errors.GoogleAuthError as error:
            if error.retryable or isinstance(error, auth_errors.TransportError):
                raise attempt.unavailable("could not renew its Google credentials.") from None
            raise ModelError(
                f"Google Cloud credentials are missing or were refused ({type(error).__name__}). "
                "Run `gcloud auth application-default login`, or set GOOGLE_APPLICATION_CREDENTIALS."
            ) from None
        except ValueError as error:
            raise attempt.unavailable(
                f"sent an answer that cannot be read ({type(error).__name__})."
            ) from None
        return reader.answer(prompt)

    async def aclose(self) -> None:
        await self._http.aclose()
        self._client.close()


class _Reader:
    def __init__(self, attempt: Attempt, model: str) -> None:
        self._attempt = attempt
        self._model = model
        self._calls: list[Call] = []
        self._signature: bytes | None = None
        self._usage: Usage | None = None
        self._finish: str | None = None

    def take(self, chunk: types.GenerateContentResponse) -> None:
        self._attempt.heard()
        if chunk.prompt_feedback and (reason := chunk.prompt_feedback.block_reason):
            raise Blocked(f"{self._model} blocked the prompt: {reason.value}.")
        if (usage := chunk.usage_metadata) and usage.prompt_token_count:
            self._usage = Usage(
                input=usage.prompt_token_count,
                output=(usage.candidates_token_count or 0) + (usage.thoughts_token_count or 0),
                cached=usage.cached_content_token_count or 0,
            )
        if not chunk.candidates:
            return
        candidate = chunk.candidates[0]
        for part in (candidate.content.parts if candidate.content else None) or ():
            if call := part.function_call:
                self._attempt.count(len(str(call.args)))
                self._calls.append(
                    Call(
                        id=call.id or "",
                        name=call.name or "",
                        arguments=call.args or {},
                        signature=part.thought_signature,
                    )
                )
                continue
            # While streaming, the text's signature may come in a last part that is empty.
            self._signature = part.thought_signature or self._signature
            if part.text and not part.thought:
                self._attempt.say(part.text)
        if candidate.finish_reason:
            self._finish = candidate.finish_reason.value

    def answer(self, prompt: Prompt) -> Answer:
        if self._finish is None:
            raise self._attempt.unavailable("stopped before its answer was complete.")
        if self._finish in _WORTH_ANOTHER_TRY:
            raise self._attempt.unavailable(f"gave up on its answer: {self._finish}.")
        if self._finish not in _COMPLETE:
            raise Blocked(f"{self._model} withheld its answer: {self._finish}.")
        truncated = self._finish == "MAX_TOKENS"
        return self._attempt.answer(
            prompt, self._calls, self._usage, truncated=truncated, signature=self._signature
        )


def _wait(error: errors.APIError) -> float | None:
    """The delay in the error's RetryInfo, such as `17s`, or else in its Retry-After header."""
    match error.details:
        case {"error": {"details": list(details)}}:
            for detail in details:
                if isinstance(detail, dict) and "retryDelay" in detail:
                    return retry_after({"retry-after": str(detail["retryDelay"]).removesuffix("s")})
    return retry_after(httpx.Headers(getattr(error.response, "headers", None)))
