"""`openai:`, which is the Responses API, or Chat Completions where OPENAI_BASE_URL names a server."""

from playcall.models.adapter import Adapter
from playcall.models.environment import Environ, api_key, setting
from playcall.models.registry import OPENAI_URL


async def open_model(name: str, environ: Environ) -> Adapter:
    key = api_key(environ, "OPENAI_API_KEY")
    if url := setting(environ, "OPENAI_BASE_URL"):
        from playcall.models.providers.chat import ChatModel

        return ChatModel(name, base_url=url, key=key)
    from playcall.models.providers.responses import OpenAIModel

    return OpenAIModel(name, setting(environ, "OPENAI_RESPONSES_BASE_URL") or OPENAI_URL, key)
