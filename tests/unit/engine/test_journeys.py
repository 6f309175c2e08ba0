"""Waiting for outside events, follow-ups, and idle conversations."""

import pytest

from playcall.core.errors import Conflict, Ended
from playcall.core.journal import EventKind
from playcall.engine.machine.frame import MAX_EARLY_EVENTS
from playcall.engine.records.requests import Event
from tests.support.model import call, finish
from tests.support.talk import Talk

HOUR, DAY = 3600, 86_400
ARRIVED = Event(name="parcel", data={"weight": 2})
NOTE = '[Event: parcel] {"weight":2}'
RETURNS = call("run_returns", summary="Returning A-1.")
WAIT = (RETURNS, call("wait_for_parcel"))
IDLE = {"nudge_after": "1h", "close_after": "1d"}


def journey(tmp_path, changes=None, **agent):
    returns = {"waits": {"parcel": {"deadline": "14d"}}, "follow_ups": {"check_in": {"after": "2d"}}}
    return Talk(
        tmp_path, {"playbooks/returns.yaml": returns, "agent.yaml": {"idle": IDLE} | agent} | (changes or {})
    )


async def test_an_event_wakes_its_playbook_while_the_customer_can_still_talk(tmp_path):
    talk = journey(tmp_path)
    await talk.say("return A-1", *WAIT, "Post it to us.")
    assert await talk.say("which post office?", "Any will do.") == ["Any will do."]
    assert await talk.say("", "Refunded.", event=ARRIVED) == ["Refunded."]
    assert (talk.reply.unasked, talk.prompts[-1].last) == (True, NOTE)


async def test_an_event_that_comes_early_is_kept(tmp_path):
    talk = journey(tmp_path)
    await talk.say(event=ARRIVED)
    assert await talk.say("return A-1", *WAIT, "It is here already.") == ["It is here already."]
    assert (talk.prompts[-1].last, talk.bodies(EventKind.WAIT_SET)) == (NOTE, [])


async def test_only_so_many_early_events_are_kept_but_an_awaited_one_is_always_taken(tmp_path):
    talk = Talk(
        tmp_path,
        {"playbooks/steering.yaml": {"waits": {name: {"deadline": "1d"} for name in ("parcel", "payment")}}},
    )
    await talk.say("hello", call("wait_for_payment"), "Please pay.")
    for _ in range(MAX_EARLY_EVENTS):
        await talk.say(event="parcel")
    with pytest.raises(Conflict, match="already kept"):
        await talk.say(event="parcel")
    assert await talk.say("", "Thank you.", event="payment") == ["Thank you."]


async def test_a_wait_has_a_deadline_and_until_then_the_conversation_is_not_idle(tmp_path):
    talk = journey(tmp_path)
    await talk.say("return A-1", *WAIT, "Post it to us.")
    assert await talk.skip(14 * DAY - 1) == []
    assert await talk.skip(1, "Nothing has come.") == ["Nothing has come."]
    assert talk.prompts[-1].last == "[Event: parcel.timeout]"


async def test_a_wait_outlives_its_playbook_and_the_conversation_stays_open_for_it(tmp_path):
    talk = journey(tmp_path)
    await talk.say("return A-1", *WAIT, "Post it to us.")
    await talk.say("bye", finish(summary="Waits for the parcel."), finish())
    assert (talk.reply.state, talk.reply.owner, talk.reply.playbooks) == ("PENDING", "bot", ())
    assert await talk.say("", "Refunded.", event=ARRIVED) == ["Refunded."]
    assert talk.reply.playbooks == ("returns",)
    assert "Waits for the parcel.\nBefore that: Returning A-1." in talk.prompts[-1]
    await talk.say("thanks", finish())
    assert talk.reply.owner == "nobody"


async def test_an_event_reaches_a_playbook_whose_child_is_active(tmp_path):
    talk = journey(tmp_path)
    await talk.say("return A-1", *WAIT, call("run_refund", order_id="A-1"), "Card or cash?")
    assert await talk.say("", "It has arrived.", event=ARRIVED) == ["It has arrived."]
    assert talk.prompts[-1].contents[-2:] == [{"state": "PENDING"}, NOTE]
    assert talk.reply.playbooks == ("steering", "returns")


async def test_a_follow_up_runs_under_whichever_playbook_is_active(tmp_path):
    talk, schedule = journey(tmp_path), call("schedule_check_in", note="ask about the kettle")
    await talk.say("return A-1", RETURNS, schedule, finish(), "Anything else?")
    assert await talk.skip(2 * DAY, "How is the kettle?") == ["How is the kettle?"]
    assert "ask about the kettle" in talk.prompts[-1].last
    assert await talk.say("fine", finish(summary="All is well."), "Good.") == ["Good."]
    assert talk.reply.playbooks == ("steering",)


async def test_a_follow_up_of_a_routine_may_go_on_to_another_routine(tmp_path):
    talk = Talk(
        tmp_path,
        """
        --- playbooks/main
        goal: Sell.
        type: routine
        steps: Go to ${PLAYBOOK:help} or ${PLAYBOOK:survey}.
        follow_ups: {check_in: {after: 1h}}
        --- playbooks/help
        goal: Help.
        type: routine
        --- playbooks/survey
        goal: Ask.
        type: routine
        """,
    )
    await talk.say("hello", call("schedule_check_in"), call("run_help"), "How can I help?")
    assert await talk.skip(HOUR, call("run_survey"), "How did we do?") == ["How did we do?"]
    assert talk.reply.playbooks == ("help", "survey")


async def test_a_cancelled_follow_up_does_not_keep_the_conversation_open(tmp_path):
    talk = journey(tmp_path)
    await talk.say(
        "never mind", RETURNS, call("schedule_check_in"), call("cancel_check_in"), finish(), finish()
    )
    assert talk.reply.owner == "nobody"


async def test_an_idle_conversation_is_nudged_once_and_then_closed(tmp_path):
    talk = journey(tmp_path)
    await talk.say("hello", "Hello.")
    assert await talk.skip(HOUR) == ["Are you still there?"]
    assert await talk.skip(DAY) == []
    assert [ended.reason for ended in talk.bodies(EventKind.ENDED)] == ["idle"]
    with pytest.raises(Ended):
        await talk.say("back")
