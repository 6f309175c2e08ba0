"""Lends a worker's model to a conversation that runs in a gateway's memory, as a preview does."""

from temporalio import workflow

from playcall.playbooks.flows.effects import Advance, React
from playcall.playbooks.machine.effects import Input, Think
from playcall.playbooks.machine.work import Stretch
from playcall.workflows import calls

REHEARSAL = "rehearsal"


@workflow.defn(name=REHEARSAL)
class RehearsalWorkflow:
    """Carries out the one effect that is given. They have no tags, so each has its own argument."""

    @workflow.run
    async def run(self, think: Think | None, advance: Advance | None, react: React | None) -> Input:
        rules = advance or react
        if rules:
            return await calls.follow_rules(rules)
        assert think is not None, "one effect is given"
        (step,) = await calls.think(Stretch(think=think))
        return step.result
