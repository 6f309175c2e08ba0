"""One invocation of a playbook, as a child workflow of its caller."""

from temporalio import workflow

from playcall.workflows.contract import WorkflowInput, WorkflowResult
from playcall.workflows.engine import EngineWorkflow


@workflow.defn(name="playbook")
class PlaybookWorkflow(EngineWorkflow):
    @workflow.init
    def __init__(self, given: WorkflowInput) -> None:
        super().__init__(given)

    @workflow.run
    async def run(self, given: WorkflowInput) -> WorkflowResult:
        return await self.drive(given)
