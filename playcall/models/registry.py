"""Every provider that `--model` can name. Nothing here imports an SDK or touches the network."""

import asyncio
from collections.abc import Awaitable, Callable
from dataclasses import dataclass
from functools import partial
from importlib.util import find_spec
from inspect import isawaitable
from pkgutil import resolve_name
from typing import Any, cast

from playcall.core.errors import SetupError
from playcall.core.registry import Registry
from playcall.models import environment as env
from playcall.models.environment import Environ
from playcall.models.protocol import Model
from playcall.playbooks.definitions.model import plain_spec
from playcall.playbooks.problem import nearest

DEFAULT_LOCAL = "HuggingFaceTB/SmolLM2-1.7B-Instruct"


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


async def _open(opener: str, name: str, environ: Environ) -> Model:
    """`opener` names a class or a function in providers/ that takes the model's name and the environment."""
    if opener == "openai:OpenAIModel" and env.setting(environ, "OPENAI_BASE_URL"):
        opener = "chat:open_model"  # That variable names a Chat Completions server.
    # Importing an SDK takes a second or two, in which Temporal can start and other turns can go on.
    opened = (await asyncio.to_thread(resolve_name, f"playcall.models.providers.{opener}"))(name, environ)
    return cast(Model, await opened if isawaitable(opened) else opened)


def _built_in(prefix: str, opener: str, service: Callable[[Environ], str], **traits: Any) -> Provider:
    return Provider(prefix=prefix, open=partial(_open, opener), service=service, **traits)


_LOCAL_EXTRA = ("xllamacpp", "gguf", "safetensors", "ml_dtypes")
BUILT_IN_PROVIDERS = (
    _built_in("gemini", "gemini:GeminiModel", env.gemini_service, price_list="google"),
    _built_in("openai", "openai:OpenAIModel", env.openai_service, price_list="openai"),
    _built_in(
        "anthropic",
        "anthropic:AnthropicModel",
        env.ANTHROPIC.service,
        price_list="anthropic",
        modules=("anthropic",),
    ),
    _built_in("openrouter", "openai:OpenRouterModel", env.OPENROUTER.service, price_list="openrouter"),
    _built_in("azure", "openai:AzureModel", env.azure_service, price_list="openai", named_by_users=True),
    _built_in("bedrock", "bedrock:open_model", env.bedrock_service, price_list="aws", modules=("boto3",)),
    _built_in("ollama", "ollama:OllamaModel", env.ollama_service, named_by_users=True),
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
    if env.gemini_key(environ) or env.uses_vertex(environ):
        return "gemini"
    return next((prefix for prefix, variable in _KEYS.items() if env.setting(environ, variable)), "local")


def parse_spec(spec: str) -> tuple[Provider, str]:
    """Gives the provider and the model's name there, which is empty if the spec is the provider alone."""
    prefix, colon, name = plain_spec(spec).partition(":")
    if prefix not in PROVIDERS:
        if not (colon and (meant := nearest(prefix, PROVIDERS.names()) or _BY_NAME.get(prefix))):
            hinted = (each for word, each in _BY_NAME.items() if word in prefix)
            meant, name = next(hinted, "ollama" if colon else "openai"), spec.strip()
        raise SetupError(
            f"The model {spec.strip()!r} names no known provider. "
            f"Begin it with one of {', '.join(PROVIDERS.names())}, as in {meant}:{name}."
        )
    if colon and not name and prefix != "local":
        raise SetupError(f"Say which {prefix} model to use, as in {prefix}:NAME.")
    return PROVIDERS[prefix], name
