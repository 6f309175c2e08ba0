"""Compares a stored conversation with what another release would have done, using the worker's own model."""

from functools import cached_property
from typing import Any

from temporalio import activity

from playcall.activities.attempts import heartbeats
from playcall.simulation.local_models import LocalModels
from playcall.worker.parts import Parts
from playcall.workflows.comparison import REPLAY, Replay


class ReplayActivity:
    def __init__(self, parts: Parts) -> None:
        self._parts = parts

    @cached_property
    def _models(self) -> LocalModels:
        models = LocalModels(self._parts.environ, self._parts.models)
        self._parts.stack.push_async_callback(models.aclose)
        return models

    @activity.defn(name=REPLAY)
    async def replay(self, replay: Replay) -> Any:
        """Gives a `Comparison`, which is masked."""
        from playcall.audit.replay.recording import load
        from playcall.simulation.replay.comparison import compare

        parts = self._parts
        with heartbeats():
            recording = await load(parts.store, parts.releases, replay.conversation)
            release, model = await parts.releases.get(replay.release), await parts.models.get(None)
            return await compare(recording, release, self._models, model.name)
