"""Masking, encryption and erasure with the whole engine running."""

import time

import pytest
from structlog.testing import capture_logs
from temporalio.service import RPCError

from playcall.audit.erasing import Sweep
from playcall.audit.replay.exact import replay
from playcall.audit.replay.recording import load
from playcall.core.errors import Conflict
from playcall.gateway.auth.permissions import Principal, Role
from playcall.store.keyring import KEYS, generate_key
from playcall.store.privacy import erasure
from playcall.store.releases import Releases
from playcall.temporal.connection import connect_temporal
from tests.support.engine import eventually, running_engine, said
from tests.support.journals import CARD, on_disk
from tests.support.model import call, finish
from tests.support.visibility import listed, runs_of

PIN_INPUT = {"playbooks/returns.yaml": {"inputs": {"pin": {"sensitive": True}}}}


async def all_deleted(handles):
    for handle in handles:
        try:
            await handle.fetch_history()
        except RPCError:
            continue
        return False
    return True


async def test_a_masked_conversation_replays_and_only_its_own_parties_see_the_values(engine):
    await engine.deploy(PIN_INPUT)
    engine.shop.on_order = lambda order: {
        "pin": "zq7351",
        "card": 4111111111111111,
        "lines": ["kettle"] * 9000,
    }
    engine.model.answers(
        "What is that?",
        call("run_returns", summary="Gave zq7351.", pin="zq7351"),
        call("getOrder", id="A-1"),
        f"Refund to {CARD}?",
    )
    await engine.send("zq7351")
    first = await engine.send(f"My pin, ⟦pin 1⟧. Pay {CARD}", id="t2")
    assert said(first) == [f"Refund to {CARD}?"]
    assert (await engine.texts())[0] == ("customer", "zq7351")
    assert await engine.send("anything", id="t2") == first
    replayed = replay(await load(engine.store, Releases(engine.store), engine.id))
    assert (replayed.difference, replayed.prompts) == (None, 4)

    auditor = engine.playcall.acting_as(Principal(name="auditor-1", roles=frozenset({Role.AUDITOR})))
    last_call = (await engine.entries("model.called"))[-1].envelope.sequence
    views = [
        await auditor.messages(engine.id),
        await auditor.audit.show(engine.id),
        await auditor.audit.prompt(engine.id, last_call),
    ]
    for shown in map(repr, views):
        assert "⟦pin 1⟧" in shown and "zq7351" not in shown and "4111" not in shown


async def test_with_a_key_temporal_sees_no_content(temporal_address, tmp_path):
    environ = {KEYS: generate_key()}
    async with running_engine(await connect_temporal(temporal_address, environ=environ), tmp_path) as engine:
        await engine.deploy()
        engine.model.answers(call("createRefund", order_id="walrus"), "Paid for walrus.")
        assert said(await engine.send("walrus")) == ["Paid for walrus."]
        for handle in await listed(engine, 2):
            history = b"".join(event.SerializeToString() for event in (await handle.fetch_history()).events)
            assert b"binary/aes-gcm" in history
            assert b"walrus" not in history and b"json/zlib" not in history


async def test_erasing_closes_and_removes_every_run_and_spares_other_conversations(engine, tmp_path):
    engine.environ["PLAYCALL_UPKEEP_SECONDS"] = "0.2"
    await engine.deploy({"agent.yaml": {"limits": {"turns_per_run": 1}}})
    engine.model.answers("Yes, walrus?", finish("ESCALATED", "About a walrus."), "Hello.")
    await engine.send("walrus")
    await engine.send("a person, walrus")
    handles = await listed(engine, 3)
    await engine.playcall.send(f"{engine.id}0", "penguin")
    http = await engine.http()
    path = f"/v1/conversations/{engine.id}"

    assert "is open" in (await http.post(f"{path}/erase")).json()["error"]["message"]
    assert (await http.put(f"{path}/legal-hold", json={"reason": "case 9"})).status_code == 204
    assert (await http.post(f"{path}/erase", json={"close": True})).status_code == 409
    assert (await http.get(path)).json()["owner"] == "queue"
    assert (await http.delete(f"{path}/legal-hold")).status_code == 204
    assert (await http.post(f"{path}/erase", json={"close": True})).status_code == 204

    assert b"walrus" not in on_disk(tmp_path)
    assert await engine.texts() == []
    await eventually(lambda: all_deleted(handles), timeout=120)
    assert await runs_of(engine, f"{engine.id}0")
    assert (await engine.playcall.audit.verify()).intact
    with pytest.raises(Conflict, match="has ended"):
        await engine.send("hello again")


async def test_tickets_and_answer_records_are_audited_and_erased(engine, tmp_path):
    await engine.deploy()
    engine.model.answers(finish("ESCALATED", "About a walrus."))
    engine.model.companion = lambda asked: "A walrus has tusks."
    await engine.send(f"walrus {CARD}")
    playcall = engine.playcall
    ticket = (await playcall.desk.take_next()).id
    await playcall.desk.reply(ticket, "Which walrus?")
    *_, answer = [event async for event in playcall.companion.ask(engine.id, "What is a walrus?")]

    timeline = await playcall.audit.show(engine.id)
    assert "Which walrus?" in repr(timeline) and "4111" not in repr(timeline)
    step = next(m for m in timeline.moments if m.kind == "companion.step" and "tokens" in m.details)
    prompt = repr((await playcall.audit.prompt(engine.id, step.sequence)).messages)
    assert "⟦card 1⟧" in prompt and "4111" not in prompt

    await playcall.privacy.erase(engine.id, close=True)
    assert b"walrus" not in on_disk(tmp_path)
    assert (await playcall.companion.record(answer.id)).content is None
    assert "walrus" not in repr(await playcall.desk.ticket(ticket))
    assert (await playcall.audit.verify()).intact


async def test_workers_erase_by_retention(engine, tmp_path):
    engine.environ["PLAYCALL_UPKEEP_SECONDS"] = "0.1"
    await engine.deploy({"agent.yaml": {"privacy": {"retention": "1ms"}}})
    engine.model.answers(finish(summary="walrus"))
    await engine.send("walrus")
    (erasure,) = await eventually(lambda: engine.entries("conversation.erased"))
    assert erasure.envelope.actor == "retention"
    await eventually(lambda: b"walrus" not in on_disk(tmp_path))


@pytest.mark.parametrize("retention", [None, "1ms"])
@pytest.mark.sqlite
async def test_trials_are_erased_on_request_or_by_retention(engine, tmp_path, retention):
    await engine.deploy()
    engine.shop.on_order = engine.shop.on_refund = lambda given: {"names": ["walrus"] * 9000}
    await engine.playcall.companion.try_tool("orders", "getOrder", {"id": "A-1"})
    assert b"walrus" not in on_disk(tmp_path)
    await engine.playcall.companion.try_tool("orders", "createRefund", {"order_id": "A-1"}, confirm=True)
    assert b"walrus" in on_disk(tmp_path)

    async def both():
        query = f"TaskQueue = '{engine.tuning.task_queue}' AND ExecutionStatus = 'Completed'"
        return (await engine.temporal.count_workflows(query)).count == 2

    await eventually(both)
    await engine.stop_worker()
    if retention:
        await engine.deploy({"agent.yaml": {"privacy": {"retention": retention}}}, worker=False)
    else:
        await engine.store.write(erasure.erase_previews, time.time())
    sweep = Sweep(engine.temporal, engine.tuning.task_queue, engine.store, Releases(engine.store))
    with capture_logs() as logs:  # Temporal takes many seconds over the deletion itself.
        await (sweep.erase_expired() if retention else sweep.finish_erasures())
    assert [each["count"] for each in logs if "previews" in each["event"]] == [2]
    await eventually(engine.store.scrub)
    assert b"walrus" not in on_disk(tmp_path)
