"""Lends a worker's model to a conversation that runs in a gateway's memory, as a preview does."""

from temporalio import workflow

from playcall.engine.records.activities import StepBatch
from playcall.engine.records.effects import CallModel, Input
from playcall.engine.records.flow_effects import Advance, React
from playcall.workflows import calls

PREVIEW = "rehearsal"


@workflow.defn(name=PREVIEW)
class PreviewWorkflow:
    """Carries out the one effect that is given. They have no tags, so each has its own argument."""

    @workflow.run
    async def run(self, think: CallModel | None, advance: Advance | None, react: React | None) -> Input:
        rules = advance or react
        if rules:
            return await calls.follow_rules(rules)
        assert think is not None, "one effect is given"
        (step,) = await calls.think(StepBatch(think=think))
        return step.result
