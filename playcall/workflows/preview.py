"""Lends a worker's model to a conversation that runs in a gateway's memory, as a preview does."""

from temporalio import workflow

from playcall.engine.records.activities import StepBatch
from playcall.engine.records.effects import CallModel, Input
from playcall.engine.records.flow_effects import RunFlow, RunHandlers
from playcall.workflows import calls

PREVIEW = "rehearsal"


@workflow.defn(name=PREVIEW)
class PreviewWorkflow:
    """Carries out the one effect that is given. Effects have no type tags, so each has its own argument."""

    @workflow.run
    async def run(
        self, call_model: CallModel | None, advance: RunFlow | None, react: RunHandlers | None
    ) -> Input:
        if rules := advance or react:
            return await calls.follow_rules(rules) or calls.failed(rules)
        assert call_model is not None, "one effect is given"
        steps = await calls.call_model(StepBatch(effect=call_model))
        return steps[0].result if steps else calls.failed(call_model)
