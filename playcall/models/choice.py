"""Which model runs, from `--model` and the environment, and whether it can."""

from collections.abc import Callable
from contextlib import aclosing
from dataclasses import dataclass
from typing import TYPE_CHECKING

from playcall.core.errors import SetupError
from playcall.models.environment import Environ, setting
from playcall.models.protocol import BadCredentials, ModelError, UnknownModel
from playcall.models.registry import DEFAULT_LOCAL, Provider, default_provider, parse_spec

if TYPE_CHECKING:
    from playcall.models.adapter import Adapter

Warn = Callable[[str], None]


@dataclass(frozen=True)
class Choice:
    provider: Provider
    name: str
    """Empty if it is still to be picked from the provider's list, or is the default local model."""
    service: str
    chosen: bool
    """False when nobody named a model."""

    @property
    def spec(self) -> str:
        return f"{self.provider.prefix}:{self.name}" if self.name else self.provider.prefix

    def banner(self, model: str) -> str:
        """The start-up line, once the model's name is known."""
        if self.provider.prefix == "local":
            line = f"Model: {self.name or DEFAULT_LOCAL}, on this machine. The local model is for trying things out."
        else:
            line = f"Model: {model}, through {self.service}."
        return line if self.chosen else f"{line} Choose another with --model."


def _log_warning(text: str) -> None:
    from playcall.core.logs import log

    log.warning("model opened with a warning", detail=text)


def choose_model(spec: str | None, environ: Environ) -> Choice:
    """Checks the spec and its settings, without touching the network."""
    named = (spec or "").strip()
    provider, name = parse_spec(named or default_provider(environ))
    if provider.prefix == "openai" and not name and setting(environ, "OPENAI_BASE_URL"):
        raise SetupError(
            "OPENAI_BASE_URL is set, but not which of that server's models to use. "
            "Pass --model openai:NAME, or --model local."
        )
    service = provider.service(environ)
    provider.require_extra()
    return Choice(provider, name, service, chosen=bool(name or (named and provider.prefix == "local")))


async def open_model(choice: Choice, environ: Environ, warn: Warn = _log_warning) -> "Adapter":
    """Raises `SetupError` for a key or a name that is certainly wrong. Spends no tokens.

    A provider that is down, or that lists no models, only causes a warning.
    """
    name = choice.name
    try:
        if not name and choice.provider.prefix != "local":
            async with aclosing(await _open(choice.provider, "any/model", environ)) as any_model:
                name = await _pick(choice, any_model, warn)
        model = await _open(choice.provider, name, environ)
        try:
            await _check(model, warn)
        except BaseException:
            await model.aclose()
            raise
    except (BadCredentials, UnknownModel) as error:
        raise SetupError(str(error)) from None
    return model


async def _open(provider: Provider, name: str, environ: Environ) -> "Adapter":
    model = await provider.open(name, environ)
    from playcall.models.adapter import Adapter
    from playcall.models.external import ExternalModel

    if isinstance(model, Adapter):
        return model
    return ExternalModel(provider.prefix, name, model, provider.price_list)


async def _check(model: "Adapter", warn: Warn) -> None:
    try:
        await model.check()
    except (BadCredentials, UnknownModel):
        raise
    except ModelError as error:
        warn(f"The key and the model's name could not be checked. {error}")
    if model.notice:
        warn(model.notice)


async def _pick(choice: Choice, any_model: "Adapter", warn: Warn) -> str:
    from playcall.models.picking import pick, pick_unlisted

    provider = choice.provider
    any_model.name = choice.service  # For its errors.
    try:
        listed, why = await any_model.list_models(), f"{choice.service} lists no suitable model."
    except BadCredentials:
        raise
    except ModelError as error:
        listed, why = [], str(error)
    if name := next(iter(listed), "") if provider.named_by_users else pick(listed, provider.price_list):
        return name
    if not provider.price_list:
        raise SetupError(f"No model could be picked. Name one with --model {provider.prefix}:NAME. {why}")
    warn(f"The model is picked from the price list. {why}")
    return pick_unlisted(provider.price_list)
