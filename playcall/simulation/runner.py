"""Does what the worker's activities do for a run in memory, but for tools, which it cannot reach."""

import asyncio
from collections.abc import Mapping
from functools import cached_property
from typing import TYPE_CHECKING

from platformdirs import user_cache_path

from playcall.engine.flows.handlers import react
from playcall.engine.records.activities import MAX_ATTEMPTS, MAX_PATIENCE
from playcall.engine.records.effects import CallModel, ModelResult, Summarised
from playcall.engine.records.flow_effects import Advance, Advanced, React, Reacted
from playcall.models.by_name import Models
from playcall.models.configured import Configured
from playcall.models.model_caller import ModelCaller
from playcall.models.nlu.flow_step import run_flow
from playcall.models.protocol import Model, ModelUnavailable
from playcall.models.ranking.embedder import open_embedder
from playcall.models.ranking.examples import ExampleChooser
from playcall.playbooks.release import Release

if TYPE_CHECKING:
    from playcall.models.nlu.understanding import Understander


class Runner:
    """Opens a model only when one is first needed, so flows and unchanged prompts need none."""

    def __init__(self, environ: Mapping[str, str], models: Models | None = None) -> None:
        """A worker lends its `models`, since a second local one would not fit beside the first."""
        self._embedder = open_embedder(environ)
        self._chooser = ExampleChooser(self._embedder)
        self.models, self._owns_models = models or Models(environ), models is None

    async def think(self, model: Model, release: Release, think: CallModel) -> ModelResult | Summarised:
        """Raises `ModelError`."""
        model_caller = ModelCaller(self._chooser)
        configured = Configured(model, release, release.playbooks[think.frame.entry.name].model)
        for attempt in range(MAX_ATTEMPTS - 1):
            try:
                return await model_caller.think(configured, release, think, lambda text: None)
            except ModelUnavailable as error:
                await asyncio.sleep(min(error.retry_after or 0.25 * 2**attempt, MAX_PATIENCE))
        return await model_caller.think(configured, release, think, lambda text: None)

    async def follow_rules(self, release: Release, effect: Advance | React) -> Advanced | Reacted:
        if isinstance(effect, React):
            return react(release, effect)
        return await run_flow(release, effect, self._understander)

    @cached_property
    def _understander(self) -> "Understander":
        from playcall.models.nlu.understanding import Understander

        return Understander(self._embedder, user_cache_path("playcall"))

    async def aclose(self) -> None:
        self._chooser.close()
        if "_understander" in vars(self):
            self._understander.close()
        if self._owns_models:
            await self.models.aclose()
