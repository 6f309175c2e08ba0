"""The root workflow of a conversation."""

from temporalio import workflow

from playcall.engine.machine.step import start
from playcall.engine.records.effects import Begin
from playcall.engine.records.state import Start
from playcall.workflows.alarm import now
from playcall.workflows.contract import CONVERSATION, WorkflowInput
from playcall.workflows.engine import EngineWorkflow


@workflow.defn(name=CONVERSATION)
class ConversationWorkflow(EngineWorkflow):
    @workflow.init
    def __init__(self, given: Start | WorkflowInput) -> None:
        if isinstance(given, Start):
            frame, state = start(given, now())
            given = WorkflowInput(frame=frame, state=state, begin=Begin())
        super().__init__(given)
        self._given = given

    @workflow.run
    async def run(self, given: Start | WorkflowInput) -> str:
        """Gives the state that the conversation ended in."""
        return (await self.drive(self._given)).outcome.state.value
