"""Wires into a worker what the console's pages need a model for."""

from playcall.worker.comparison import ReplayActivity
from playcall.worker.parts import Activities, Parts
from playcall.workflows.comparison import ReplayWorkflow
from playcall.workflows.preview import PreviewWorkflow

WORKFLOWS: list[type] = [PreviewWorkflow, ReplayWorkflow]


async def wire(parts: Parts) -> Activities:
    return [ReplayActivity(parts).replay]
