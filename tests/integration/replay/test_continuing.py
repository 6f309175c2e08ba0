"""The studio continues an example on the state machine."""

import pytest
from starlette.responses import Response

from playcall.core.errors import Unavailable
from playcall.gateway.studio.examples import MAX_STEPS, Examples
from playcall.playbooks.definitions.example import Example
from tests.support.model import Says, call, finish

ASKED = {"user": "Refund A-1"}
FILES = {
    "playbooks/steering.yaml": {
        "steps": "- Use ${TOOL: orders}, ${TOOL: locate}, ${PLAYBOOK: returns} or ${PLAYBOOK: survey}.",
        "follow_ups": {"check_in": {"description": "Ask how it went.", "after": "1d"}},
        "handlers": [{"trigger": "start", "say": "From a handler."}],
    },
    "playbooks/survey.yaml": {"goal": "survey", "type": "routine", "steps": "- Ask."},
    "tools/locate.yaml": {"description": "Where the customer is.", "function": {"input": {"type": "object"}}},
    "tools/orders.yaml": {"actions": {"createRefund": {"guards": {"confirm": "Refund {order_id}?"}}}},
}


@pytest.fixture
async def continued(engine):
    await engine.deploy(FILES)

    async def continued(*answers, actions=(ASKED,)):
        engine.model.answers(*answers)
        example = Example.model_validate({"actions": list(actions)})
        result = await engine.playcall.studio(Examples, None).carry_on("steering", example)
        return [action.model_dump(exclude_defaults=True) for action in result.actions], result

    return continued


async def test_reads_run_and_the_model_sees_their_results(engine, continued):
    actions, result = await continued(Says("One moment.") + call("getOrder", id="A-1"), "A kettle.")
    read = {"name": "orders", "action": "getOrder", "input": {"id": "A-1"}}
    order = {"id": "A-1", "item": "kettle"}
    assert actions == [{"agent": "One moment."}, {"tool": read | {"output": order}}, {"agent": "A kettle."}]
    assert (result.note, result.ending, engine.model.asked[-1].result) == ("", None, order)
    assert "From a handler." not in engine.model.asked[-1]

    actions, result = await continued(Says("Bye.") + finish("CANCELLED", "Gave up."))
    assert (actions, result.ending.state, result.ending.summary) == (
        [{"agent": "Bye."}],
        "CANCELLED",
        "Gave up.",
    )


async def test_it_stops_where_the_author_has_to_fill_something_in(engine, continued):
    actions, result = await continued(call("createRefund", order_id="A-1"))
    assert actions == [{"tool": {"name": "orders", "action": "createRefund", "input": {"order_id": "A-1"}}}]
    assert "createRefund was not run" in result.note and not engine.shop.refunds

    actions, result = await continued(call("locate"))
    assert actions[0]["tool"]["name"] == "locate" and "locate was not run" in result.note

    _, result = await continued(call("run_returns", summary="A return.", order_id="A-1"))
    child = result.actions[0].playbook
    assert (child.state, child.input_summary, child.inputs) == ("OK", "A return.", {"order_id": "A-1"})
    assert "what returns returns" in result.note

    _, result = await continued(call("run_survey", summary="Done."))
    assert (result.actions[0].playbook.state, result.note, result.ending) == ("PENDING", "", None)

    actions, result = await continued(call("teleport"))
    assert actions == [] and "no function teleport" in result.note


async def test_a_follow_up_from_an_earlier_action_can_be_cancelled(continued):
    actions, _ = await continued(call("schedule_check_in"), "I will ask tomorrow.")
    assert actions == [{"schedule": "check_in"}, {"agent": "I will ask tomorrow."}]
    actions, _ = await continued(
        call("cancel_check_in"), "Fine.", actions=[ASKED, *actions, {"user": "Don't."}]
    )
    assert actions == [{"cancel": "check_in"}, {"agent": "Fine."}]


async def test_a_model_that_never_ends_or_fails_is_reported(continued):
    actions, result = await continued(*(call("getOrder", id=f"A-{number}") for number in range(MAX_STEPS)))
    assert len(actions) == MAX_STEPS and "was stopped" in result.note
    with pytest.raises(Unavailable):
        await continued(Response(status_code=401))
