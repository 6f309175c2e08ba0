"""Whether each model that an agent names belongs to a provider. Only a worker can tell whether it exists."""

from collections.abc import Iterator

from playcall.core.errors import SetupError
from playcall.models.registry import parse_spec
from playcall.playbooks.problem import Keys, Problem
from playcall.playbooks.release import Release


def check_model_names(release: Release) -> Iterator[Problem]:
    named: list[tuple[Keys, str]] = [
        ((*at, "model"), own.name) for at, own in release.own_models().items() if own.name
    ]
    named += [(("agent", "model", "prices", spec), spec) for spec in release.agent.model.prices]
    for at, spec in named:
        try:
            provider, name = parse_spec(spec)
        except SetupError as error:
            yield Problem("error", at, str(error))
            continue
        if not name and provider.prefix != "local":
            yield Problem("error", at, f"`{spec}` is a provider, not a model.", f"Write `{spec}:NAME`.")
