"""The root workflow of a conversation."""

from temporalio import workflow

from playcall.playbooks.machine.effects import Begin
from playcall.playbooks.machine.step import Start, start
from playcall.workflows.alarm import now
from playcall.workflows.contract import CONVERSATION, Handover
from playcall.workflows.floor import Floor


@workflow.defn(name=CONVERSATION)
class ConversationWorkflow(Floor):
    @workflow.init
    def __init__(self, given: Start | Handover) -> None:
        if isinstance(given, Start):
            frame, baton = start(given, now())
            given = Handover(frame=frame, baton=baton, begin=Begin())
        super().__init__(given)
        self._handover = given

    @workflow.run
    async def run(self, given: Start | Handover) -> str:
        """Gives the state that the conversation ended in."""
        return (await self.hold(self._handover)).outcome.state.value
