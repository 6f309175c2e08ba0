"""The models that a process uses: its own, and those that playbooks and companions name for themselves."""

from collections.abc import Callable

from playcall.core.errors import SetupError
from playcall.core.open_once import OpenOnce
from playcall.models.choice import choose_model, open_model
from playcall.models.environment import Environ
from playcall.models.fallback import WithFallback
from playcall.models.protocol import Model
from playcall.playbooks.release import Release


class Models:
    """Opens each model once, when it is first needed. The caller closes the `default` model."""

    def __init__(
        self, environ: Environ, default: Model | None = None, *, wrap: Callable[[Model], Model] = lambda m: m
    ) -> None:
        self._environ, self._default, self._wrap = environ, default, wrap
        self._opened = OpenOnce[Model]()

    async def get(self, spec: str | None) -> Model:
        """With no spec, the default. Raises `SetupError`, and tries afresh the next time."""
        spec = spec or ""
        if self._default and spec in ("", self._default.name):
            # A model that is asked for by name has no fallback.
            return self._default.first if spec and isinstance(self._default, WithFallback) else self._default
        return await self._opened.get(spec, lambda: self._open(spec))

    async def open_all(self, release: Release) -> None:
        """Finds a bad key or name in the release now, and not in a customer's turn."""
        for (folder, name), own in release.own_models().items():
            try:
                if own.name:
                    await self.get(own.name)
            except SetupError as error:
                raise SetupError(f"{folder}/{name}.yaml names the model {own.name}. {error}") from None

    async def _open(self, spec: str) -> Model:
        return self._wrap(await open_model(choose_model(spec, self._environ), self._environ))

    async def aclose(self) -> None:
        await self._opened.aclose()
