"""Flows and handlers as local activities."""

from functools import cached_property
from pathlib import Path
from typing import TYPE_CHECKING

from temporalio import activity

from playcall.engine.flows.handlers import react
from playcall.engine.records import activities
from playcall.engine.records.flow_effects import FlowResult, HandlersResult, RunFlow, RunHandlers
from playcall.models.nlu.flow_step import run_flow
from playcall.models.ranking.embedder import Embedder
from playcall.store.releases import Releases

if TYPE_CHECKING:
    from playcall.models.nlu.understanding import Understander


class FlowActivities:
    def __init__(self, releases: Releases, embedder: Embedder | None, cache: Path) -> None:
        self._releases, self._embedder, self._cache = releases, embedder, cache

    @cached_property
    def _understander(self) -> "Understander":
        from playcall.models.nlu.understanding import Understander

        return Understander(self._embedder, self._cache)

    @activity.defn(name=activities.ADVANCE)
    async def advance(self, asked: RunFlow) -> FlowResult:
        return await run_flow(
            await self._releases.get(asked.context.session.release), asked, self._understander
        )

    @activity.defn(name=activities.REACT)
    async def react(self, asked: RunHandlers) -> HandlersResult:
        return react(await self._releases.get(asked.context.session.release), asked)

    def close(self) -> None:
        if "_understander" in vars(self):
            self._understander.close()
