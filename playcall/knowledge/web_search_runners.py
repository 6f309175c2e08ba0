"""Searching the web, through SearXNG or through Gemini."""

import asyncio
from abc import ABC, abstractmethod
from collections.abc import Mapping
from typing import Any

import httpx
import msgspec

from playcall.core.errors import SetupError
from playcall.core.http import make_client, retry_after
from playcall.core.languages import base_of
from playcall.knowledge.passages import MAX_CHARACTERS
from playcall.knowledge.search import Snippet, query_of, search_result
from playcall.models.environment import setting
from playcall.playbooks.definitions.base import FromEnvironment
from playcall.playbooks.definitions.knowledge import WebSearchTool
from playcall.playbooks.release import Action
from playcall.tools.protocol import CallContext, NotSent, Throttled, ToolError, Uncertain

MAX_QUERY_CHARACTERS = 1000
MAX_RESPONSE_BYTES = 5_000_000
_INSTRUCTION = "Search the web, then answer the question briefly, in its language, from what you found."


def search_url(base: str) -> httpx.URL | None:
    try:
        url = httpx.URL(base.rstrip("/").removesuffix("/search") + "/search")
    except httpx.InvalidURL:
        return None
    return url if url.scheme in ("http", "https") and url.host and (url.port or 0) < 65536 else None


def _refusal(status: int, headers: Mapping[str, str], hint: str) -> ToolError:
    """The error for an HTTP status. It omits the response's body, which may repeat an API key."""
    message = f"The search service answered {status}."
    if status == 429:
        return Throttled(message, retry_after=retry_after(headers))
    return Uncertain(message) if status >= 500 else ToolError(f"{message} {hint}")


class _WebSearch(ABC):
    def __init__(self, definition: WebSearchTool, environ: Mapping[str, str]) -> None:
        self._definition = definition
        self._environ = environ
        self._http = make_client(timeout=definition.timeout)

    @abstractmethod
    async def _search(self, query: str, language: str) -> tuple[str, list[Snippet]]: ...

    async def call(self, action: Action, arguments: dict[str, Any], context: CallContext) -> Any:
        if len(query := query_of(arguments)) > MAX_QUERY_CHARACTERS:
            raise ToolError(f"The query is longer than {MAX_QUERY_CHARACTERS:,} characters. Shorten it.")
        try:
            async with asyncio.timeout(action.timeout):
                answer, found = await self._search(query, context.language)
        except (httpx.ConnectError, httpx.ConnectTimeout):
            raise NotSent("The search service could not be reached.") from None
        except (TimeoutError, httpx.RequestError):
            raise Uncertain("The search service gave no answer.") from None
        # A source's address ends up as a link.
        snippets = [
            each for each in found if each["text"] and each["uri"].startswith(("http://", "https://"))
        ]
        return search_result(arguments, snippets[: self._definition.snippets], answer)

    async def aclose(self) -> None:
        await self._http.aclose()


class _SearxngResult(msgspec.Struct):
    url: str | None = None
    title: str | None = None
    content: str | None = None


class _SearxngResults(msgspec.Struct):
    results: list[_SearxngResult]
    unresponsive_engines: list[Any] = []


class SearxngSearch(_WebSearch):
    async def _search(self, query: str, language: str) -> tuple[str, list[Snippet]]:
        base = self._definition.base_url
        source = base.env if isinstance(base, FromEnvironment) else "base_url"
        url = search_url(base if isinstance(base, str) else setting(self._environ, source))
        if url is None:
            raise ToolError(f"Web search is not set up: {source} must be the URL of a SearXNG server.")
        # To SearXNG, a word that starts with !, : or < is a command, and !! redirects to another site.
        words = " ".join(word.lstrip("!:<") for word in query.split())
        asked = {"q": words, "format": "json", "language": base_of(language), "safesearch": "1"}
        body = bytearray()
        async with self._http.stream("GET", url, params=asked) as response:
            if not response.is_success:
                hint = "Check its URL, and that `search.formats` in its settings includes json."
                raise _refusal(response.status_code, response.headers, hint)
            async for chunk in response.aiter_bytes():
                body += chunk
                if len(body) > MAX_RESPONSE_BYTES:
                    raise ToolError(f"The search service sent over {MAX_RESPONSE_BYTES:,} bytes.")
        try:
            found = msgspec.json.decode(body, type=_SearxngResults)
        except (ValueError, RecursionError, msgspec.DecodeError):
            raise ToolError("The search service's answer is not SearXNG's JSON. Check its URL.") from None
        if found.unresponsive_engines and not found.results:
            raise Uncertain("The search service's engines did not answer.")
        return "", [
            Snippet(
                title=(each.title or "")[:200], uri=each.url or "", text=(each.content or "")[:MAX_CHARACTERS]
            )
            for each in found.results
        ]


class GeminiSearch(_WebSearch):
    """A call of its own, because Gemini refuses Google Search in a request that also declares functions."""

    def __init__(self, definition: WebSearchTool, environ: Mapping[str, str]) -> None:
        from playcall.models.providers.gemini_client import LATEST_FLASH, gemini_client

        super().__init__(definition, environ)
        try:
            self._client, self._sdk_http = gemini_client(environ)
        except SetupError as error:
            raise ToolError(f"Web search is not set up: {error}") from None
        self._model = definition.model.removeprefix("gemini:") or (
            "" if self._client.vertexai else LATEST_FLASH
        )

    async def _search(self, query: str, language: str) -> tuple[str, list[Snippet]]:
        import httpx2
        from google.auth.exceptions import GoogleAuthError
        from google.genai import errors, types

        from playcall.models.providers.gemini_client import picked_model

        config = types.GenerateContentConfig(
            system_instruction=_INSTRUCTION,
            tools=[types.Tool(google_search=types.GoogleSearch())],
            automatic_function_calling=types.AutomaticFunctionCallingConfig(disable=True),
        )
        try:
            self._model = self._model or await picked_model(self._client)
            response = await self._client.aio.models.generate_content(
                model=self._model, contents=query, config=config
            )
        except httpx2.RequestError as error:
            unsent = isinstance(error, httpx2.ConnectError | httpx2.ConnectTimeout)
            raise (httpx.ConnectError if unsent else httpx.ReadError)("") from None
        except errors.APIError as error:
            headers = getattr(error.response, "headers", None) or {}
            raise _refusal(error.code or 500, headers, "Check the Gemini key and the model's name.") from None
        except GoogleAuthError:
            raise ToolError(
                "Web search is not set up: Google Cloud credentials are missing or refused."
            ) from None
        except ValueError:
            raise Uncertain("The search service's answer cannot be read.") from None
        grounding = response.candidates[0].grounding_metadata if response.candidates else None
        if grounding is None:
            return "", []
        claims: dict[int, list[str]] = {}
        for support in grounding.grounding_supports or ():
            for source in support.grounding_chunk_indices or ():
                claims.setdefault(source, []).append((support.segment and support.segment.text) or "")
        sources = {at: chunk.web for at, chunk in enumerate(grounding.grounding_chunks or ()) if chunk.web}
        return response.text or "", [
            Snippet(title=web.title or "", uri=web.uri or "", text=" ".join(claims.get(at, ())).strip())
            for at, web in sorted(sources.items(), key=lambda source: -len(claims.get(source[0], ())))
        ]

    async def aclose(self) -> None:
        await super().aclose()
        await self._sdk_http.aclose()
        self._client.close()
