"""A conversation's workflow runs, as Temporal lists them."""

from tests.support.engine import eventually


async def runs_of(engine, conversation=None):
    query = f"WorkflowId STARTS_WITH 'playcall/{conversation or engine.id}'"
    return [
        engine.temporal.get_workflow_handle(run.id, run_id=run.run_id)
        async for run in engine.temporal.list_workflows(query)
    ]


async def listed(engine, count):
    async def enough():
        return runs if len(runs := await runs_of(engine)) >= count else None

    return await eventually(enough)
