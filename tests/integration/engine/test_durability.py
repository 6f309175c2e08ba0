"""Turns count once and in order, whatever is resent, rolled over, restarted or killed."""

import asyncio
import itertools

import pytest
from temporalio.bridge.worker import Worker as BridgeWorker
from temporalio.client import WorkflowExecutionStatus

from playcall.audit.replay import exact, recording
from playcall.core.errors import Busy, Conflict, Unavailable
from playcall.core.journal import EventKind
from playcall.engine.records.requests import Turn
from playcall.gateway.client import Playcall
from playcall.gateway.dispatch import Tuning
from playcall.store.journal import journal
from playcall.store.releases import Releases
from playcall.workflows import engine as driver
from playcall.workflows.contract import UPDATE, UpdateRequest, UpdateResult
from tests.support.engine import eventually, running_engine, said
from tests.support.model import call, finish
from tests.support.providers import REASONING, provider_server

ROLL_OVER = {"agent.yaml": {"limits": {"turns_per_run": 2}}}


def refunding(asked):
    """Looks an order up, refunds it in a child playbook and reports; a function of the prompt alone."""
    if asked.goal == "steering":
        return "Refunded." if asked.after_call else call("run_returns", summary=asked.last)
    steps = {None: call("getOrder", id="A-1"), "getOrder": call("createRefund", order_id="A-1")}
    return steps.get(asked.called, finish())


async def test_turns_survive_rollovers_and_a_resent_id_gets_its_first_reply(engine):
    await engine.deploy(ROLL_OVER)
    replies = [await engine.send(f"m{number}", id=f"t{number}") for number in range(20)]
    assert [await engine.send("changed", id=f"t{number}") for number in (0, 7, 19)] == [
        replies[n] for n in (0, 7, 19)
    ]
    assert [asked.last for asked in engine.model.asked] == [f"m{number}" for number in range(20)]
    assert "m0" in engine.model.asked[-1]
    assert len(await engine.runs()) >= 11


async def test_a_pending_child_outlives_rollovers_and_its_result_reaches_the_parent(engine):
    await engine.deploy(ROLL_OVER)
    engine.model.answers("a", call("run_returns"), "b", "c", "d", "e", finish(summary="kept"), "back")
    replies = [await engine.send(f"m{number}") for number in range(6)]
    assert [said(reply) for reply in replies] == [["a"], ["b"], ["c"], ["d"], ["e"], ["back"]]
    assert engine.model.asked[-1].result["summary"] == "kept"


async def test_two_gateways_sending_the_same_turns_at_once_agree(engine):
    await engine.deploy(ROLL_OVER)

    def script(asked):
        if asked.goal == "steering" and not asked.after_call:
            return call("run_returns", summary=asked.last)
        return (
            finish(summary=asked.last[-3:]) if asked.goal == "returns" else f"did {asked.result['summary']}"
        )

    engine.model.script = script
    async with Playcall.over(engine.temporal, engine.store, engine.tuning) as other:
        sends = [
            gateway.send(engine.id, f"m{number:02}", id=f"t{number}")
            for number in range(8)
            for gateway in (engine.playcall, other)
        ]
        replies = await asyncio.gather(*sends)
    assert [said(reply) for reply in replies] == [[f"did m{number // 2:02}"] for number in range(16)]
    assert [turn["id"] for turn in await engine.events(EventKind.TURN)] == [
        f"t{number}" for number in range(8)
    ]


async def test_a_burst_is_queued_in_order_or_refused_while_watchers_use_no_workflow(engine):
    await engine.deploy()
    await engine.send("first")
    gate = asyncio.Event()

    async def slow(asked):
        await gate.wait()
        return f"re {asked.last}"

    async def watch():
        texts = []
        async for lines in engine.playcall.follow(engine.id):
            texts += [line.text for line in lines if line.by == "bot"]
            if len(texts) == 17:
                break
        return texts

    engine.model.script = slow
    watchers = [asyncio.create_task(watch()) for _ in range(12)]
    sends = [asyncio.create_task(engine.send(f"m{number}")) for number in range(18)]
    await asyncio.wait(sends[16:])
    gate.set()
    results = await asyncio.gather(*sends, return_exceptions=True)
    expected = [f"re m{number}" for number in range(16)]
    assert [said(reply)[0] for reply in results[:16]] == expected
    assert all(isinstance(refusal, Busy) for refusal in results[16:])
    assert [texts[1:] for texts in await asyncio.gather(*watchers)] == [expected] * 12


async def test_a_conversation_stays_on_its_release_across_a_deploy_and_a_restart(engine):
    await engine.deploy()
    await engine.send("hello")
    await engine.stop_worker()
    await engine.deploy(
        {"playbooks/steering.yaml": {"goal": "changed", "steps": "- Talk."}, "tools/orders.yaml": None}
        | dict.fromkeys(["playbooks/returns.yaml", "playbooks/refund.yaml"])
    )
    engine.model.answers(call("getOrder", id="A-1"), "A kettle.", "New here.")
    assert said(await engine.send("what is A-1?")) == ["A kettle."]
    await engine.playcall.send(f"{engine.id}-2", "hello")
    assert [asked.goal for asked in engine.model.asked] == ["steering"] * 3 + ["changed"]


async def test_stopping_a_worker_in_mid_turn_does_not_fail_the_conversation(temporal, tmp_path):
    async with running_engine(temporal, tmp_path) as engine:
        await engine.deploy()
        engine.model.script = lambda asked: asyncio.Event().wait()
        sending = asyncio.create_task(engine.send("hello"))
        await eventually(lambda: engine.model.asked)
        await engine.stop_worker()
        engine.model.script = lambda asked: "Back again."
        await engine.start_worker()
        assert said(await sending) == ["Back again."]


@pytest.mark.parametrize(
    ("moment", "idempotent", "state", "posts"),
    [
        ("after the write", False, "PENDING", 1),
        ("during the write", False, "ESCALATED", 1),
        ("during the write", True, "PENDING", 2),
    ],
)
async def test_a_killed_worker_repeats_no_write(temporal, tmp_path, moment, idempotent, state, posts):
    async with running_engine(temporal, tmp_path) as engine:
        await engine.deploy({"tools/orders.yaml": {"idempotent": idempotent}}, worker=False)
        doomed, killed = await engine.spawn_worker(), asyncio.Event()

        async def kill_then(answer):
            if not killed.is_set():
                doomed.kill()
                killed.set()
                await doomed.wait()
            return answer

        engine.model.script = refunding
        if moment == "during the write":
            engine.shop.on_refund = kill_then
        else:
            engine.model.script = lambda a: (
                kill_then(refunding(a)) if a.called == "createRefund" else refunding(a)
            )
        sending = asyncio.create_task(engine.send("refund A-1"))
        await killed.wait()
        await engine.start_worker()
        reply = await sending
        assert reply.state == state
        assert state == "ESCALATED" or said(reply) == ["Refunded."]
        assert (len(engine.shop.refunds), len({key for key, _ in engine.shop.refunds})) == (posts, 1)
        entries = await engine.entries()
        assert [entry.envelope.sequence for entry in entries] == list(range(1, len(entries) + 1))
        assert len(await engine.events(EventKind.REPLY)) == 1


async def test_a_terminated_child_fails_the_conversation_without_forking_the_journal(engine):
    await engine.deploy()
    engine.model.answers(call("run_returns"), "Which order?")
    await engine.send("a return")
    await engine.entries()
    await engine.temporal.get_workflow_handle(f"playcall/{engine.id}/2").terminate()
    reply = await engine.send("A-1")
    assert (reply.state, reply.owner) == ("FAILED", "queue")
    assert "colleague" in said(reply)[0]
    entries = await engine.entries()
    assert [b.envelope.previous for b in entries[1:]] == [a.envelope.hash for a in entries[:-1]]
    assert [text for by, text in await engine.texts() if by == "customer"] == ["a return", "A-1"]


async def test_a_terminated_root_is_reported_and_never_restarted_under_the_same_id(engine):
    await engine.deploy()
    await engine.send("hello")
    await engine.temporal.get_workflow_handle(f"playcall/{engine.id}").terminate()
    child = engine.temporal.get_workflow_handle(f"playcall/{engine.id}/1")

    async def child_is_gone():
        return (await child.describe()).status != WorkflowExecutionStatus.RUNNING

    await eventually(child_is_gone)
    with pytest.raises(Conflict, match="has ended"):
        await engine.send("anyone?")
    assert (await engine.playcall.conversation(engine.id)).state == "FAILED"


async def test_events_that_a_dead_gateway_never_stored_arrive_with_the_next_turn(temporal, tmp_path):
    async with running_engine(temporal, tmp_path, turn_timeout=0.3) as engine:
        await engine.deploy(worker=False)
        with pytest.raises(Unavailable, match="Is a worker running"):
            await engine.send("one", id="t1")
        assert await engine.store.read(journal.entries, engine.id) == []
        await engine.start_worker()
        tuning = Tuning(task_queue=engine.tuning.task_queue)
        async with Playcall.over(temporal, engine.store, tuning) as patient:
            assert said(await patient.send(engine.id, "one", id="t1")) == ["You said: one"]
            await patient.send(engine.id, "two")
        assert [asked.last for asked in engine.model.asked] == ["one", "two"]


async def history_of_a_turn_with(engine, calls):
    engine.id += "x"
    for _ in range(5):
        await engine.send("word " * 3000)
    before, numbers = sum(map(len, await engine.histories())), itertools.count()
    engine.model.script = lambda a: call("getOrder", id=f"A-{n}") if (n := next(numbers)) < calls else "Done."
    assert said(await engine.send("look them all up")) == ["Done."]
    engine.model.script = lambda asked: f"Noted {len(asked.messages)}."
    return sum(map(len, await engine.histories())) - before


async def test_history_grows_with_the_calls_of_a_turn_and_not_with_the_chat_before_it(engine):
    await engine.deploy(
        {"agent.yaml": {"limits": {"steps_per_turn": 200}, "model": {"token_budget": 250_000}}}
    )
    engine.model.script = lambda asked: f"Noted {len(asked.messages)}."
    engine.shop.on_order = lambda order: {
        "id": order,
        "notes": " ".join(str(hash((order, n))) for n in range(250)),
    }
    fifty, hundred = await history_of_a_turn_with(engine, 50), await history_of_a_turn_with(engine, 100)
    assert 1.7 < hundred / fifty < 2.3
    assert hundred < 100 * 5000 * 3


async def test_fifty_children_start_at_once_on_a_fresh_worker(engine, recwarn):
    await engine.deploy()
    replies = await asyncio.gather(*(engine.playcall.send(f"{engine.id}-{n}", f"m{n}") for n in range(50)))
    assert [said(reply) for reply in replies] == [[f"You said: m{n}"] for n in range(50)]
    assert [warning for warning in recwarn if "import" in str(warning.message)] == []


@pytest.mark.parametrize("provider", ["gemini", "openai", "anthropic", "openrouter", "deepseek"])
async def test_a_provider_gets_its_parallel_calls_and_reasoning_back_after_a_restart(engine, provider):
    lookup = {"name": "orders", "action": "getOrder", "input": {"id": "X"}, "output": {}}
    example = {"actions": [{"user": "X?"}, {"tool": lookup}], "state": "OK"}
    changes = {
        "agent.yaml": {"model": {"thinking": "low"}},
        "playbooks/steering.yaml": {"examples": [example]},
    }
    async with provider_server(provider) as server:
        server.answers(
            call("getOrder", id="A-1") + call("getOrder", id="A-2"), "Two kettles.", "You're welcome."
        )
        del engine.environ["OPENAI_BASE_URL"]
        engine.environ |= server.environ
        await engine.deploy(changes, worker=False)
        for text, answer in [("A-1 and A-2?", "Two kettles."), ("thanks", "You're welcome.")]:
            await engine.start_worker(server.spec)
            assert said(await engine.send(text)) == [answer]
            await engine.stop_worker()
    sent = server.asked[-1].content.decode().replace("-", "+").replace("_", "/")  # Base64 has two alphabets.
    signatures = [each for each in server.issued if each.endswith("=")]
    assert not server.refused
    assert signatures[0] in sent if signatures else REASONING in sent
    assert [message["role"] for message in server.asked[-1].messages[-5:]] == [
        "assistant",
        "tool",
        "tool",
        "assistant",
        "user",
    ]
    await engine.playcall.conversation(engine.id)
    assert exact.replay(await recording.load(engine.store, Releases(engine.store), engine.id)).confirmed


async def test_a_workflow_stores_the_events_that_no_gateway_did(engine, monkeypatch):
    async def settled():
        """The workflow has asked whether the store has its journal events."""
        return {b"true", b"false"} & set(await engine.payloads())

    monkeypatch.setattr(driver, "FLUSH_AFTER", 0.2)
    await engine.deploy()
    await engine.send("hello")
    await eventually(settled)
    await engine.playcall.conversation(engine.id)

    known = await engine.store.read(journal.look_up, engine.id, "lost")
    active = engine.temporal.get_workflow_handle(f"playcall/{engine.id}/1")
    ask = UpdateRequest(request=Turn(id="lost", text="its gateway dies"), stored=known.events)
    receipt = await active.execute_update(UPDATE, ask, result_type=UpdateResult)

    async def stored():
        return (await engine.store.read(journal.look_up, engine.id, "lost")).reply

    assert said(await eventually(stored)) == ["You said: its gateway dies"]
    assert await engine.store.read(journal.has, engine.id, receipt.journal)


async def test_a_worker_stops_even_if_the_sdk_never_finishes_shutting_down(engine, monkeypatch, caplog):
    await engine.deploy()
    await engine.send("one")
    finalize, release = BridgeWorker.finalize_shutdown, asyncio.Event()

    async def hang(self):
        await release.wait()
        await finalize(self)

    with monkeypatch.context() as stuck:
        stuck.setattr(BridgeWorker, "finalize_shutdown", hang)
        stuck.setattr("playcall.worker.worker._SHUTDOWN_MARGIN", 0.5)
        await engine.stop_worker()
    release.set()
    assert "did not finish shutting down" in caplog.text
    await engine.start_worker()
    assert said(await engine.send("two")) == ["You said: two"]
