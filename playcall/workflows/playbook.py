"""One invocation of a playbook, as a child workflow of its caller."""

from temporalio import workflow

from playcall.workflows.contract import Handback, Handover
from playcall.workflows.floor import Floor


@workflow.defn(name="playbook")
class PlaybookWorkflow(Floor):
    @workflow.init
    def __init__(self, handover: Handover) -> None:
        super().__init__(handover)

    @workflow.run
    async def run(self, handover: Handover) -> Handback:
        return await self.hold(handover)
