"""One run of a flow, as a child workflow of its caller."""

from temporalio import workflow

from playcall.workflows.contract import Handback, Handover
from playcall.workflows.floor import Floor


@workflow.defn(name="flow")
class FlowWorkflow(Floor):
    @workflow.init
    def __init__(self, handover: Handover) -> None:
        super().__init__(handover)

    @workflow.run
    async def run(self, handover: Handover) -> Handback:
        return await self.hold(handover)
