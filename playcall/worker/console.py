"""Wires into a worker what the console's pages need a model for."""

from playcall.worker.parts import Activities, Parts
from playcall.worker.replaying import ReplayActivity
from playcall.workflows.rehearsal import RehearsalWorkflow
from playcall.workflows.replaying import ReplayWorkflow

WORKFLOWS: list[type] = [RehearsalWorkflow, ReplayWorkflow]


async def wire(parts: Parts) -> Activities:
    return [ReplayActivity(parts).replay]
