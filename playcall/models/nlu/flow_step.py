"""Advances a flow by one step, matching intents and entities whenever the flow asks for them."""

from typing import TYPE_CHECKING

from playcall.engine.flows.advance import steer
from playcall.engine.records.flow_effects import FlowResult, RunFlow
from playcall.playbooks.flows.records import NluRequest, NluResult
from playcall.playbooks.release import Release

if TYPE_CHECKING:
    from playcall.models.nlu.understanding import Understander


async def run_flow(release: Release, asked: RunFlow, understander: "Understander") -> FlowResult:
    heard: list[NluResult] = []
    while isinstance(result := steer(release, asked, heard), NluRequest):
        heard.append(await understander.understand(release, result, asked.context.session.language))
    return result
