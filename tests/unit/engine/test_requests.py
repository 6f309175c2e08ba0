"""Which requests are let in, what operators can do, and what a broken step or a lost workflow leads to."""

import pytest

from playcall.core.errors import Busy, Forbidden, TooLarge
from playcall.core.journal import EventKind
from playcall.engine.machine.step import MAX_INBOX, admit, is_open
from playcall.engine.records.commands import Close, HandBack, MoveToRelease, Resolve
from playcall.engine.records.effects import CallModel, Failed, Upgrade
from playcall.engine.records.requests import Command
from playcall.engine.records.rules import rules_of
from playcall.engine.versions import LATEST, TooNew, Version
from tests.support.agents import release_of
from tests.support.model import call, finish
from tests.support.staff import ESCALATE, TO_REFUND
from tests.support.talk import Talk

TRUSTING = {"agent.yaml": {"parameters": {"tier": {"type": "string", "trusted": True}}}}


def move_to(folder, changes):
    release = release_of(folder / "next", changes)
    return MoveToRelease(release=release.id, rules=rules_of(release), names=tuple(release.playbooks))


async def test_a_refused_turn_leaves_no_trace(tmp_path):
    talk = Talk(tmp_path, TRUSTING)
    with pytest.raises(Forbidden, match="may set tier"):
        await talk.say("hi", parameters={"tier": "gold"})
    with pytest.raises(TooLarge, match="Session parameters"):
        await talk.say("hi", parameters={"notes": "x" * 200_000})
    assert [event.kind for event in talk.events] == [EventKind.STARTED]


async def test_requests_wait_in_order_up_to_a_limit(tmp_path):
    talk = Talk(tmp_path)
    talk.model.otherwise = lambda prompt: f"re {prompt.last}"
    turns = [talk.turn(f"m{number}") for number in range(MAX_INBOX)]
    for turn in turns:
        talk.arrive(turn)
    with pytest.raises(Busy):
        admit(talk.position, talk.turn("one more"))
    assert is_open(talk.state, turns[0].id)
    assert await talk.skip(0) == [f"re {turn.text}" for turn in turns]
    assert not is_open(talk.state, turns[0].id)


async def test_what_waits_when_the_conversation_ends_is_still_answered(tmp_path):
    talk = Talk(tmp_path)
    late = talk.turn("one more thing")
    talk.tools.append(talk.arriving(talk.command(Resolve()), {}))
    await talk.say("bye", call("getOrder", id="A-1"), talk.arriving(late, finish()))
    _, command, turn = talk.bodies(EventKind.REPLY)
    assert command.refusal == "The conversation has ended."
    assert (turn.id, turn.owner, len(turn.messages)) == (late.id, "nobody", 1)


async def test_a_close_in_mid_turn_says_goodbye_instead_of_the_answer(tmp_path):
    talk = Talk(tmp_path, {"agent.yaml": {"messages": {"goodbye": "Bye."}}})
    assert await talk.say("hi", talk.arriving(talk.command(Close(reason="Spam.")), "Hello.")) == ["Bye."]
    assert [ended.reason for ended in talk.bodies(EventKind.ENDED)] == ["Spam."]


async def test_closing_a_conversation_closes_its_ticket(tmp_path):
    talk = Talk(tmp_path)
    await talk.say("a person", ESCALATE)
    await talk.do(Close())
    assert (talk.ticket.ending, talk.ended) == ("closed", True)


async def test_an_unknown_command_is_refused(tmp_path):
    talk = Talk(tmp_path)
    await talk.send(Command(id="c", actor="operator", name="dance"), talk)
    assert talk.reply.refusal == "There is no command named dance."


async def test_a_move_keeps_the_open_playbooks_and_forgets_what_only_the_new_release_trusts(tmp_path):
    talk, move = Talk(tmp_path / "first"), move_to(tmp_path, TRUSTING)
    await talk.say("a return", TO_REFUND[0], "Which?", parameters={"tier": "gold", "page": "home"})
    await talk.do(move)
    assert (talk.reply.playbooks, talk.parameters) == (("steering", "returns"), {"page": "home"})
    assert talk.state.session.release == move.release


@pytest.mark.parametrize("last", ["Card or cash?", ESCALATE], ids=["open", "suspended"])
async def test_a_move_to_a_release_that_lacks_an_unfinished_playbook_is_refused(tmp_path, last):
    talk = Talk(tmp_path / "first")
    await talk.say("a return", *TO_REFUND, last)
    await talk.do(
        move_to(tmp_path, {"playbooks/returns.yaml": {"steps": "- Talk."}, "playbooks/refund.yaml": None})
    )
    assert talk.reply.refusal == "That release lacks refund, which is unfinished."


async def test_a_move_takes_a_ticket_out_of_a_queue_that_is_gone(tmp_path):
    talk = Talk(tmp_path / "first", {"queues/billing.yaml": {"routes": [{}]}})
    await talk.say("a person", ESCALATE)
    assert talk.ticket.queue == "billing"
    await talk.do(move_to(tmp_path, {}))
    assert talk.ticket.queue == "default"


async def test_an_old_conversation_gains_new_behaviour_when_it_is_upgraded(tmp_path):
    talk = Talk(tmp_path, version=Version.FIRST)
    assert await talk.say("hi", "One\x1b") == ["One\x1b"]
    talk.give(Upgrade(version=int(LATEST)))
    assert await talk.say("hi", "Two\x1b") == ["Two"]
    with pytest.raises(TooNew):
        talk.give(Upgrade(version=LATEST + 1))


async def test_a_bot_that_an_operator_has_switched_off_escalates(tmp_path):
    talk = Talk(tmp_path, tools=[Failed(reason="Switched off.", on_purpose=True)])
    await talk.say("what is A-1?", call("getOrder", id="A-1"))
    assert (talk.reply.state, talk.brief.reason) == ("ESCALATED", "Switched off.")


async def test_after_a_workflow_is_lost_between_turns_the_next_reply_says_so_and_the_bot_starts_afresh(
    tmp_path,
):
    talk = Talk(tmp_path)
    await talk.say("a return", TO_REFUND[0], "Which order?")
    talk.lose(talk.state.stack[-1].id, "playcall/c/2")
    assert await talk.skip(0) == []
    assert "ended from outside" in talk.brief.reason
    (notice,) = await talk.say("A-1")
    assert "colleague" in notice
    await talk.do(HandBack(text="It is sorted out."), "Anything else?")
    assert (talk.reply.playbooks, "It is sorted out." in talk.prompts[-1]) == (("steering",), True)


async def test_a_request_that_breaks_the_engine_is_refused_and_the_ticket_lives_on(tmp_path):
    talk = Talk(tmp_path)
    await talk.say("a person", ESCALATE)
    talk.arrive(turn := talk.turn("poison"))
    talk.give(Failed(reason="The engine broke."))
    assert (talk.reply.id, talk.reply.refusal, talk.state.inbox) == (turn.id, "The engine broke.", ())
    await talk.do(Resolve())
    assert talk.ticket.ending == "resolved"


async def test_a_ticket_timer_that_breaks_the_engine_is_not_tried_again(tmp_path):
    talk = Talk(tmp_path, {"queues/default.yaml": {"sla": [{"after": 60, "priority": 4}]}})
    await talk.say("a person", ESCALATE)
    talk.give(Failed(reason="The engine broke."))
    await talk.skip(120)
    assert (talk.bodies(EventKind.TIMER), talk.ticket.state) == ([], "waiting")


async def test_an_upgrade_in_place_of_a_model_call_runs_no_handler_twice(tmp_path):
    class Upgrading(Talk):
        async def answer(self, effect):
            if isinstance(effect, CallModel) and effect.session.version < LATEST:
                return Upgrade(version=int(LATEST))
            return await super().answer(effect)

    handlers = [{"trigger": "before_model", "say": "One moment."}]
    talk = Upgrading(tmp_path, {"playbooks/steering.yaml": {"handlers": handlers}}, version=Version.FIRST)
    assert await talk.say("hi", "Hello.\x1b") == ["One moment.", "Hello."]
