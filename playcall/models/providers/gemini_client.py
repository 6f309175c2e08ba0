"""Google's SDK as the variables set it up, for the Gemini model and for web search."""

from contextlib import suppress

import httpx2
from google import genai
from google.genai import errors, types

from playcall.core.network import ssl_context
from playcall.models.environment import Environ, gemini_key, gemini_service, setting, url_setting, uses_vertex
from playcall.models.picking import pick, pick_unlisted
from playcall.models.sdk_http import sdk_client

LATEST_FLASH = "gemini-flash-latest"
"""An alias that Google keeps current. Vertex AI does not have it."""


def gemini_client(environ: Environ) -> tuple[genai.Client, httpx2.AsyncClient]:
    """The SDK's client, without retries, and the HTTP client inside it. The caller closes both."""
    gemini_service(environ)
    vertex = uses_vertex(environ)
    project = setting(environ, "GOOGLE_CLOUD_PROJECT") if vertex else ""
    url = url_setting(environ, "GOOGLE_VERTEX_BASE_URL" if vertex else "GOOGLE_GEMINI_BASE_URL")
    http = sdk_client(url)
    # Left alone, the SDK loads the certificates three times, for clients that are never used.
    context = ssl_context()
    options = types.HttpOptions(
        base_url=url or None,
        # The SDK's default, `v1`, lacks the aliases and the newest models.
        api_version=setting(environ, "GOOGLE_GENAI_API_VERSION") or ("v1beta1" if vertex else "v1beta"),
        retry_options=types.HttpRetryOptions(attempts=1),
        httpx_async_client=http,
        client_args={"verify": context},
        async_client_args={"ssl": context, "verify": context},
    )
    if not project:
        return genai.Client(vertexai=vertex, api_key=gemini_key(environ), http_options=options), http
    location = setting(environ, "GOOGLE_CLOUD_LOCATION") or "global"
    return genai.Client(vertexai=True, project=project, location=location, http_options=options), http


async def gemini_models(client: genai.Client) -> list[str]:
    listed = await client.aio.models.list(config={"page_size": 100})
    return [
        (model.name or "").rpartition("/")[2]
        async for model in listed
        if "generateContent" in (model.supported_actions or ["generateContent"])
    ]


async def picked_model(client: genai.Client) -> str:
    listed: list[str] = []
    with suppress(errors.APIError):
        listed = await gemini_models(client)
    return pick(listed, "google") or pick_unlisted("google")
