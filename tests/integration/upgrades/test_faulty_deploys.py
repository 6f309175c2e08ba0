"""A deploy with a bug can be rolled back. If it is not, a person gets the conversation and a metric says so."""

import asyncio

import pytest

from playcall.activities import step_batch
from playcall.core.errors import Ended
from playcall.core.journal import EventKind
from playcall.engine.events import WaitCancelled
from playcall.engine.machine.conversation import ConversationHandler
from playcall.engine.machine.playbook import PlaybookHandler
from playcall.models import model_caller
from playcall.store import engine_version
from playcall.store.journal import projections
from playcall.store.writes import ledger
from playcall.worker import watchdog
from tests.support.engine import eventually, said
from tests.support.model import call, finish
from tests.support.sandbox import sandboxed_replayer

SPEAK = PlaybookHandler._speak


def crash(*arguments):
    raise KeyError("a bug")


def spin(*arguments):
    while True:
        pass


def record_one_more(self, message):
    self.record(WaitCancelled(name="extra"))
    SPEAK(self, message)


BUGS = {"in the machine": (PlaybookHandler, "_speak"), "in an activity": (model_caller, "interpret")}


async def reason_for_ticket(engine):
    (ticket,) = await eventually(engine.playcall.desk.tickets)
    return (await engine.playcall.desk.ticket(ticket.id)).reason


@pytest.fixture
def quick_retries(monkeypatch):
    """Temporal's own eight attempts at an activity would take half a minute."""
    monkeypatch.setattr("playcall.workflows.calls._RETRY.maximum_attempts", 1)


@pytest.mark.parametrize("bug", BUGS)
async def test_a_fixed_worker_finishes_a_failing_step(
    engine, monkeypatch, quick_retries, redeploy, counted, replays, bug
):
    await engine.deploy(worker=False)
    await redeploy(rollback_window=600)
    await engine.send("one")
    failures = counted("engine_failures", where="step")
    with monkeypatch.context() as faulty:
        faulty.setattr(*BUGS[bug], crash)
        turn = asyncio.create_task(engine.send("two"))
        await eventually(lambda: failures() >= 2)
        await engine.stop_worker()
    await engine.start_worker()

    assert said(await turn) == ["You said: two"]
    await redeploy()
    assert said(await engine.send("three")) == ["You said: three"]
    assert await engine.playcall.desk.tickets() == []
    await replays()
    for history in await engine.runs():
        await sandboxed_replayer().replay_workflow(history)


@pytest.mark.parametrize("bug", BUGS)
async def test_a_person_gets_it_when_the_window_closes(
    engine, monkeypatch, quick_retries, redeploy, replays, bug
):
    await engine.deploy(worker=False)
    await redeploy(rollback_window=0.5)
    with monkeypatch.context() as faulty:
        faulty.setattr(*BUGS[bug], crash)
        assert (await engine.send("one")).owner == "queue"
    await redeploy()
    ticket = await engine.playcall.desk.take_next()
    assert "broke" in ticket.reason
    await engine.playcall.desk.hand_back(ticket.id, speak=False)
    assert (await engine.send("two")).owner == "bot"
    await replays()


async def test_a_takeover_does_not_wait_for_the_window(engine, monkeypatch, redeploy, counted):
    await engine.deploy(worker=False)
    await redeploy(rollback_window=600)
    monkeypatch.setattr(PlaybookHandler, "_speak", crash)
    failures = counted("engine_failures", where="step")
    turn = asyncio.create_task(engine.send("one"))
    await eventually(failures)
    assert (await engine.playcall.desk.take_over(engine.id)).state == "held"
    assert (await turn).owner == "queue"


async def test_workflow_code_that_never_ends_is_interrupted(engine, monkeypatch):
    monkeypatch.setattr(watchdog, "MAX_TICKS", 3)
    monkeypatch.setattr(PlaybookHandler, "_read_turn", spin)
    await engine.deploy()
    assert (await engine.send("one")).owner == "queue"


async def test_a_machine_that_records_other_events_changes_nothing_until_it_is_rolled_back(
    engine, monkeypatch, redeploy, counted, replays
):
    await engine.deploy()
    for text in ("one", "two"):
        await engine.send(text)
        await engine.entries()
    failures = counted("engine_failures", where="workflow_task")
    with monkeypatch.context() as faulty:
        faulty.setattr(PlaybookHandler, "_speak", record_one_more)
        await redeploy()
        turn = asyncio.create_task(engine.send("three"))
        await eventually(failures)
        await engine.stop_worker()
    await engine.start_worker()

    assert said(await turn) == ["You said: three"]
    assert await engine.playcall.desk.tickets() == []
    await replays()


@pytest.mark.parametrize(("turns", "reason"), [(1, "disagree"), (2, "No worker could run")])
async def test_without_a_rollback_a_person_gets_it(engine, monkeypatch, redeploy, counted, turns, reason):
    monkeypatch.setattr(watchdog, "MIN_WINDOW", 0)
    await engine.deploy()
    for number in range(turns):
        await engine.send(f"message {number}")
        await engine.entries()
    metrics = (
        counted("journal_failures", cause="disagreement"),
        counted("engine_failures", where="workflow_task"),
    )
    monkeypatch.setattr(PlaybookHandler, "_speak", record_one_more)
    await redeploy()
    engine.model.script = lambda asked: call("createRefund", order_id="A-1")

    with pytest.raises(Ended):
        await engine.send("refund A-1")
    assert reason in await reason_for_ticket(engine)
    assert metrics[turns - 1]() > 0
    assert engine.shop.refunds == []


async def test_events_that_can_never_be_stored_give_a_ticket(engine, monkeypatch, counted):
    apply = projections.apply

    def refuse_tool_calls(tx, conversation, events):
        return (
            crash()
            if any(event.kind == EventKind.TOOL_CALLED for event in events)
            else apply(tx, conversation, events)
        )

    await engine.deploy()
    await engine.send("one")
    monkeypatch.setattr(projections, "apply", refuse_tool_calls)
    failures = counted("journal_failures", cause="error")
    engine.model.script = lambda asked: call("createRefund", order_id="A-1")

    with pytest.raises(Ended):
        await engine.send("refund A-1")
    assert "could not be stored" in await reason_for_ticket(engine)
    assert (failures() > 1, engine.shop.refunds) == (True, [])


async def test_a_batch_that_goes_its_own_way_fails_the_workflow_task(engine, monkeypatch, counted):
    step = step_batch.step

    def count_one_more(position, result, now):
        position.state.counter += 1
        return step(position, result, now)

    await engine.deploy()
    engine.model.script = lambda asked: "A kettle." if asked.after_call else call("getOrder", id="A-1")
    failures = counted("engine_failures", where="workflow_task")
    with monkeypatch.context() as faulty:
        faulty.setattr(step_batch, "step", count_one_more)
        faulty.setattr(step_batch, "MAX_SECONDS", 60)
        turn = asyncio.create_task(engine.send("A-1?"))
        await eventually(failures)
    assert said(await turn) == ["A kettle."]
    assert len(await engine.entries(EventKind.TOOL_ANSWERED)) == 1


async def test_a_batch_agrees_when_its_results_call_for_a_flush(engine, monkeypatch):
    monkeypatch.setattr(step_batch, "MAX_SECONDS", 60)
    await engine.deploy({"agent.yaml": {"model": {"token_budget": 200_000}}})
    engine.shop.on_order = lambda order: {"id": order, "notes": "x" * 31_000}
    engine.model.answers(*(call("getOrder", id=f"A-{number}") for number in range(10)), "Read.")
    assert said(await engine.send("Read them all")) == ["Read."]
    assert len(engine.shop.reads) == 10


async def test_a_write_whose_result_cannot_be_stored_gives_a_ticket(engine, monkeypatch, counted):
    await engine.deploy()
    monkeypatch.setattr(ledger, "settle", crash)
    failures = counted("journal_failures", cause="error")
    engine.model.script = lambda asked: call("createRefund", order_id="A-1")
    with pytest.raises(Ended):
        await engine.send("refund A-1")
    assert "could not be stored" in await reason_for_ticket(engine)
    assert (failures() > 1, len(engine.shop.refunds)) == (True, 1)


async def test_a_write_whose_result_fails_the_step_is_not_sent_again(engine, monkeypatch, replays):
    await engine.deploy()
    engine.model.script = lambda asked: call("createRefund", order_id="A-1")
    with monkeypatch.context() as faulty:
        faulty.setattr(PlaybookHandler, "_tool_result", crash)
        assert (await engine.send("refund A-1")).owner == "queue"
    ticket = await engine.playcall.desk.take_next()
    await engine.playcall.desk.hand_back(ticket.id, speak=False)
    assert (await engine.send("refund A-1, please")).owner == "queue"
    assert len(engine.shop.refunds) == 1
    await replays()


async def test_a_new_bug_is_not_taken_for_a_failure_of_the_first_release(
    engine, monkeypatch, redeploy, counted, replays
):
    """That release left no marker where a step failed, so only the count of events shows the difference."""
    monkeypatch.setattr(engine_version, "_announce", lambda *arguments, **options: 1)
    await engine.deploy()
    engine.model.answers(finish("ESCALATED"))
    await engine.send("A person, please")
    await eventually(engine.playcall.desk.tickets)
    escalate, failures = ConversationHandler._escalate, counted("engine_failures", where="workflow_task")
    with monkeypatch.context() as faulty:
        faulty.setattr(
            ConversationHandler,
            "_escalate",
            lambda self, end: crash() if end.summary else escalate(self, end),
        )
        await redeploy()
        turn = asyncio.create_task(engine.send("Hello?"))
        await eventually(failures)
        await engine.stop_worker()
    await engine.start_worker()
    assert (await turn).state == "ESCALATED"
    await replays()
