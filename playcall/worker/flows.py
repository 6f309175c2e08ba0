"""Wires flows and playbook handlers into a worker."""

from platformdirs import user_cache_path

from playcall.activities.flows import FlowActivities
from playcall.worker.parts import Activities, Parts
from playcall.workflows.flow import FlowWorkflow

WORKFLOWS: list[type] = [FlowWorkflow]


async def wire(parts: Parts) -> Activities:
    activities = FlowActivities(parts.releases, parts.embedder, user_cache_path("playcall"))
    parts.stack.callback(activities.close)
    return [activities.advance, activities.react]
