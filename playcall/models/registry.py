"""Every provider that `--model` can name. Nothing here imports an SDK or touches the network."""

import asyncio
from collections.abc import Awaitable, Callable
from dataclasses import dataclass
from importlib.util import find_spec
from inspect import isawaitable
from pkgutil import resolve_name
from typing import Any, cast

from playcall.core.errors import SetupError
from playcall.core.registry import Registry
from playcall.models.environment import (
    Environ,
    api_key,
    gemini_key,
    host_of,
    ollama_url,
    setting,
    url_setting,
    uses_vertex,
)
from playcall.models.protocol import Model
from playcall.playbooks.definitions.model import plain_spec
from playcall.playbooks.problem import nearest

DEFAULT_LOCAL = "HuggingFaceTB/SmolLM2-1.7B-Instruct"
ANTHROPIC_URL = "https://api.anthropic.com"
OPENAI_URL = "https://api.openai.com/v1"
OPENROUTER_URL = "https://openrouter.ai/api/v1"


@dataclass(frozen=True, kw_only=True)
class Provider:
    prefix: str
    """What `--model` has before the colon. It is also the provider's name in the registry."""
    open: Callable[[str, Environ], Awaitable[Model]]
    """Takes the model's name after the colon, and the environment."""
    service: Callable[[Environ], str]
    """Names the service that the variables set up, or raises `SetupError` for what they lack."""
    price_list: str = ""
    """Its id in the price list, from which a model is picked if the provider itself lists none."""
    named_by_users: bool = False
    """Its models' names say nothing about them, so its adapter lists the most suitable first."""
    modules: tuple[str, ...] = ()
    """What the extra of the same name as the prefix installs."""

    def validate(self, name: str) -> None:
        if not name == self.prefix == name.lower():
            raise ValueError(
                f"its entry point and its prefix, `{self.prefix}`, must be the same lower-case word"
            )

    def require_extra(self) -> None:
        if not all(map(find_spec, self.modules)):
            raise SetupError(
                f"This model needs the `{self.prefix}` extra: install playcall[{self.prefix}]. "
                "Or choose another model with --model."
            )


def _built_in(prefix: str, opener: str, service: Callable[[Environ], str], **traits: Any) -> Provider:
    """`opener` names a class or a function in providers/ that takes the model's name and the environment."""

    async def open_model(name: str, environ: Environ) -> Model:
        # Importing an SDK takes a second or two, in which Temporal can start and other turns can go on.
        opened = (await asyncio.to_thread(resolve_name, f"playcall.models.providers.{opener}"))(name, environ)
        return cast(Model, await opened if isawaitable(opened) else opened)

    return Provider(prefix=prefix, open=open_model, service=service, **traits)


def _keyed(variable: str, url_variable: str, url: str) -> Callable[[Environ], str]:
    def service(environ: Environ) -> str:
        if not api_key(environ, variable):
            raise SetupError(f"This model needs a key. Set {variable}.")
        return host_of(url_setting(environ, url_variable, url))

    return service


def gemini_service(environ: Environ) -> str:
    if uses_vertex(environ):
        if not (setting(environ, "GOOGLE_CLOUD_PROJECT") or gemini_key(environ)):
            raise SetupError("Vertex AI needs a project. Set GOOGLE_CLOUD_PROJECT.")
        return "Vertex AI"
    if not gemini_key(environ):
        raise SetupError(
            "Gemini needs a key. Set GEMINI_API_KEY or, for Vertex AI, "
            "GOOGLE_GENAI_USE_VERTEXAI=true and GOOGLE_CLOUD_PROJECT."
        )
    return "the Gemini API"


def _openai_service(environ: Environ) -> str:
    key, base = api_key(environ, "OPENAI_API_KEY"), url_setting(environ, "OPENAI_BASE_URL")
    if base and setting(environ, "OPENAI_RESPONSES_BASE_URL"):
        raise SetupError("Set OPENAI_BASE_URL (Chat Completions) or OPENAI_RESPONSES_BASE_URL, not both.")
    if not (key or base):
        raise SetupError("OpenAI needs a key. Set OPENAI_API_KEY, or OPENAI_BASE_URL for another server.")
    return host_of(base or url_setting(environ, "OPENAI_RESPONSES_BASE_URL", OPENAI_URL))


def _azure_service(environ: Environ) -> str:
    key, url = api_key(environ, "AZURE_OPENAI_API_KEY"), url_setting(environ, "AZURE_OPENAI_ENDPOINT")
    if not (key and url):
        raise SetupError("Azure OpenAI needs both AZURE_OPENAI_ENDPOINT and AZURE_OPENAI_API_KEY.")
    return host_of(url)


def _bedrock_service(environ: Environ) -> str:
    api_key(environ, "AWS_BEARER_TOKEN_BEDROCK")
    return "Amazon Bedrock"


def _ollama_service(environ: Environ) -> str:
    return f"Ollama at {host_of(ollama_url(environ))}"


_anthropic_service = _keyed("ANTHROPIC_API_KEY", "ANTHROPIC_BASE_URL", ANTHROPIC_URL)
_openrouter_service = _keyed("OPENROUTER_API_KEY", "OPENROUTER_BASE_URL", OPENROUTER_URL)
_LOCAL_EXTRA = ("xllamacpp", "gguf", "safetensors", "ml_dtypes")
BUILT_IN_PROVIDERS = (
    _built_in("gemini", "gemini:GeminiModel", gemini_service, price_list="google"),
    _built_in("openai", "openai:open_model", _openai_service, price_list="openai"),
    _built_in(
        "anthropic",
        "anthropic:AnthropicModel",
        _anthropic_service,
        price_list="anthropic",
        modules=("anthropic",),
    ),
    _built_in("openrouter", "openrouter:OpenRouterModel", _openrouter_service, price_list="openrouter"),
    _built_in("azure", "azure:AzureModel", _azure_service, price_list="openai", named_by_users=True),
    _built_in("bedrock", "bedrock:open_model", _bedrock_service, price_list="aws", modules=("boto3",)),
    _built_in("ollama", "ollama:OllamaModel", _ollama_service, named_by_users=True),
    _built_in("local", "local:open_model", lambda environ: "this machine", modules=_LOCAL_EXTRA),
)
PROVIDERS = Registry(
    "model provider", "playcall.models", Provider, {each.prefix: each for each in BUILT_IN_PROVIDERS}
)
_BY_NAME = {
    "gemini": "gemini",
    "claude": "anthropic",
    ".gguf": "local",
    "google": "gemini",
    "vertex": "gemini",
}
"""Words in a mistaken `--model` that show which provider was meant."""
_KEYS = {
    "openai": "OPENAI_API_KEY",
    "anthropic": "ANTHROPIC_API_KEY",
    "openrouter": "OPENROUTER_API_KEY",
    "azure": "AZURE_OPENAI_API_KEY",
    "bedrock": "AWS_BEARER_TOKEN_BEDROCK",
}


def default_provider(environ: Environ) -> str:
    """The prefix to use when nobody names a model: the first built-in provider with a key, or else `local`."""
    if gemini_key(environ) or uses_vertex(environ):
        return "gemini"
    return next((prefix for prefix, variable in _KEYS.items() if setting(environ, variable)), "local")


def parse_spec(spec: str) -> tuple[Provider, str]:
    """Gives the provider and the model's name there, which is empty if the spec is the provider alone."""
    prefix, colon, name = plain_spec(spec).partition(":")
    if prefix not in PROVIDERS:
        if colon and (meant := nearest(prefix, PROVIDERS.names()) or _BY_NAME.get(prefix)):
            guess = f"{meant}:{name}"
        else:
            meant = next(
                (each for word, each in _BY_NAME.items() if word in prefix), "ollama" if colon else "openai"
            )
            guess = f"{meant}:{spec.strip()}"
        raise SetupError(
            f"The model {spec.strip()!r} names no known provider. "
            f"Begin it with one of {', '.join(PROVIDERS.names())}, as in {guess}."
        )
    if colon and not name and prefix != "local":
        raise SetupError(f"Say which {prefix} model to use, as in {prefix}:NAME.")
    return PROVIDERS[prefix], name
