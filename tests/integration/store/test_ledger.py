"""Attempts at one write overlap when a worker that seemed dead wakes."""

import random
import time
from contextlib import suppress

import pytest
from msgspec.structs import replace
from sqlalchemy import select

from playcall.core.session import Session
from playcall.engine.records.effects import CallTool, ToolResult
from playcall.playbooks.moves import UseTool
from playcall.store.privacy import erasure
from playcall.store.tables import writes
from playcall.store.writes import guards, ledger

CALL = CallTool(
    session=Session(conversation="c1", release="r", language="en"),
    turn="t",
    key="k",
    use=UseTool(tool="orders", action="createRefund", write=True, once="A-1"),
)
PAID, REFUSED, UNKNOWN = (ToolResult(status=status) for status in ("ok", "error", "unknown"))
NOT_PAID = {"unsent", "sent", "error", "unknown"}


def status(tx, call=CALL):
    return tx.scalar(select(writes.c.status).where(writes.c.key == call.key))


async def test_an_overtaken_attempt_neither_unsends_nor_fails_a_write_nor_frees_its_claim(store):
    assert await store.write(ledger.begin, CALL, 1) == "first"
    assert await store.write(guards.check_and_claim, CALL) == ""
    assert await store.write(ledger.begin, CALL, 3) == "again"
    for late in [(ledger.unsend, CALL, 1), (ledger.settle, CALL, 1, REFUSED), (ledger.begin, CALL, 2)]:
        with pytest.raises(ledger.Overtaken):
            await store.write(*late)
    assert await store.write(ledger.begin, CALL, 4) == "again"
    assert await store.write(ledger.settle, CALL, 4, PAID) == PAID
    assert await store.write(ledger.settle, CALL, 1, REFUSED) == PAID
    assert await store.read(status) == "ok"
    assert await store.write(guards.check_and_claim, replace(CALL, key="another"))


async def test_a_previews_write_is_not_sent_again_once_its_result_is_erased(store):
    preview = replace(CALL, key="tried", session=replace(CALL.session, conversation="~trial-1"))
    for call in (preview, CALL):
        await store.write(ledger.begin, call, 1)
        await store.write(ledger.settle, call, 1, PAID)
    await store.write(erasure.erase_previews, time.time() + 1)
    assert not await store.read(erasure.any_previews, time.time() + 1)
    assert [(await store.write(ledger.begin, call, 2)).status for call in (preview, CALL)] == [
        "unknown",
        "ok",
    ]


def attempt(tx, call, number, idempotent, paid, dice):
    """What the activity does, with a pause wherever its worker may freeze."""
    permit = ledger.begin(tx, call, number)
    if not isinstance(permit, str):
        return permit
    yield
    result = UNKNOWN
    if permit == "first" or idempotent:
        fate = dice.choice(["paid", "answer lost", "refused", "not sent"])
        paid += [number] * (fate in ("paid", "answer lost"))
        yield
        if fate == "paid":
            result = PAID
        elif permit == "first" and fate != "answer lost":
            result = REFUSED
            if fate == "not sent":
                ledger.unsend(tx, call, number)
                yield
                if dice.random() < 0.7:
                    return None
    return ledger.settle(tx, call, number, result)


async def test_however_attempts_interleave_they_pay_once_and_agree_on_a_true_result(store):
    def interleave(tx, seed):
        call, dice, paid, results = replace(CALL, key=f"k{seed}"), random.Random(seed), [], []
        idempotent = seed % 2
        running = [attempt(tx, call, number, idempotent, paid, dice) for number in (1, 2, 3)]
        while running:
            chosen = dice.choice(running[: dice.randint(1, 3)])
            try:
                with suppress(ledger.Overtaken):
                    next(chosen)
                    continue
            except StopIteration as end:
                results += [end.value.status] if end.value else []
            running.remove(chosen)
        assert idempotent or len(paid) <= 1
        assert len(set(results)) <= 1
        assert {status(tx, call), *results} <= ({"ok", "unknown", "sent"} if paid else NOT_PAID)

    await store.write(lambda tx: [interleave(tx, seed) for seed in range(80)])
