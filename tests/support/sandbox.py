"""Replays histories in Temporal's sandbox, which refuses whatever could make a workflow differ between runs."""

from temporalio.worker import Replayer
from temporalio.worker.workflow_sandbox import SandboxedWorkflowRunner, SandboxRestrictions

from playcall.temporal.converter import CONVERTER
from playcall.worker.worker import WORKFLOWS


def sandboxed_replayer():
    pure = (
        "playcall.core",
        "playcall.playbooks",
        "playcall.engine",
        "playcall.workflows.contract",
        "msgspec",
    )
    runner = SandboxedWorkflowRunner(restrictions=SandboxRestrictions.default.with_passthrough_modules(*pure))
    return Replayer(workflows=WORKFLOWS, workflow_runner=runner, data_converter=CONVERTER)
