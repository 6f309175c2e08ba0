"""Answers a run in memory with models in this process, as a worker's activities would."""

import asyncio
from collections.abc import Mapping
from functools import cached_property, partial
from typing import TYPE_CHECKING

from platformdirs import user_cache_path

from playcall.engine.flows.handlers import react
from playcall.engine.records.activities import MAX_ATTEMPTS, MAX_PATIENCE
from playcall.engine.records.effects import CallModel, Input
from playcall.engine.records.flow_effects import RunFlow, RunHandlers
from playcall.models.by_name import Models
from playcall.models.configured import ConfiguredModel
from playcall.models.model_caller import ModelCaller
from playcall.models.nlu.flow_step import run_flow
from playcall.models.protocol import Model, ModelUnavailable
from playcall.models.ranking.embedder import open_embedder
from playcall.models.ranking.examples import ExampleChooser
from playcall.playbooks.release import Release
from playcall.simulation.in_memory_runner import Decide

if TYPE_CHECKING:
    from playcall.models.nlu.understanding import Understander


class LocalModels:
    """Opens a model only when one is first needed, so flows and unchanged prompts need none."""

    def __init__(self, environ: Mapping[str, str], models: Models | None = None) -> None:
        """A worker lends its `models`, since a second local model would not fit in memory."""
        self._embedder = open_embedder(environ)
        self._chooser = ExampleChooser(self._embedder)
        self.models, self._owns_models = models or Models(environ), models is None

    async def decide(self, release: Release, effect: Decide, default: str | None) -> Input:
        """`default` names the model of the playbooks that name none. Raises `ModelError`."""
        if isinstance(effect, RunHandlers):
            return react(release, effect)
        if isinstance(effect, RunFlow):
            return await run_flow(release, effect, self._understander)
        model = await self.models.get(release.playbooks[effect.frame.entry.name].model.name or default)
        return await self.call_model(model, release, effect)

    async def call_model(self, model: Model, release: Release, effect: CallModel) -> Input:
        configured = ConfiguredModel(model, release, release.playbooks[effect.frame.entry.name].model)
        call = partial(ModelCaller(self._chooser).call, configured, release, effect, lambda text: None)
        for attempt in range(MAX_ATTEMPTS - 1):
            try:
                return await call()
            except ModelUnavailable as error:
                await asyncio.sleep(min(error.retry_after or 0.25 * 2**attempt, MAX_PATIENCE))
        return await call()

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
