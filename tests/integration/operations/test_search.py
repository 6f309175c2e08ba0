import asyncio
from datetime import UTC, datetime

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from sqlalchemy import select

from playcall.core.journal import EventKind, JournalEvent, UnstoredEvents
from playcall.engine.records.requests import Turn
from playcall.gateway.admin.search import Query, Search
from playcall.gateway.auth.permissions import OWNER
from playcall.store.journal import journal
from playcall.store.releases import start_of
from playcall.store.search import index, terms
from playcall.store.search.indexing import catch_up, index_key
from playcall.store.store import Store
from tests.support.engine import eventually
from tests.support.model import call, finish


async def found(playcall, **query):
    """The ids without the test's own prefix, newest first."""
    page = await playcall.search.find(Query(**query))
    return [listed.id.rpartition(".")[2] for listed in page.conversations]


async def record(engine, name, *texts, at=1000.0, store=None):
    """Store a conversation's events as its workflow would, but at a chosen time."""
    events = [
        JournalEvent(kind=EventKind.STARTED, actor="engine", at=at, body=start_of(name, engine.release))
    ]
    events += [
        JournalEvent(kind=EventKind.TURN, actor="customer", at=at, body=Turn(id="t", text=text))
        for text in texts
    ]
    await (store or engine.store).write(journal.append, name, UnstoredEvents(events=tuple(events)))


async def indexed(store, *words):
    hashes = index.hashed(await index_key(store), words)
    return await store.read(
        lambda tx: tx.execute(select(index.terms).where(index.terms.c.term.in_(hashes))).all()
    )


async def test_conversations_are_found_by_their_fields_parameters_and_words(engine):
    first, playcall = await engine.deploy(), engine.playcall
    engine.model.answers(
        *(
            call("run_returns", summary="-", order_id="A-1001"),
            call("getOrder", id="A-1001"),
            "Is it dented?",
        ),
        *("Hello.", finish("ESCALATED"), finish("OK")),
    )
    await playcall.send(
        f"{engine.id}.a", "Take it back", trusted={"customer": {"id": 42, "email": "Buyer@shop.example"}}
    )
    await playcall.send(f"{engine.id}.b", "Take a look", parameters={"visits": 42.0, "tags": ["vip"]})
    assert await found(playcall, owner="bot") == ["b", "a"]
    await playcall.send(f"{engine.id}.b", "A person, please")
    await engine.deploy({"agent.yaml": {"name": "bank"}})
    await playcall.send(f"{engine.id}.c", "Bye")

    for query, expected in [
        ({}, "cba"),
        ({"agent": "bank"}, "c"),
        ({"release": first.id}, "ba"),
        ({"owner": "bot"}, "a"),
        ({"owner": "nobody", "outcome": "ok"}, "c"),
        ({"outcome": "ESCALATED", "text": "take"}, "b"),
        ({"playbook": "returns"}, "a"),
        ({"since": "1h"}, "cba"),
        ({"until": "1h"}, ""),
        ({"value": "42"}, "ba"),
        ({"value": "buyer"}, ""),
        ({"parameters": {"customer.id": 42, "customer.email": "buyer@SHOP.example"}}, "a"),
        ({"parameters": {"tags": "vip"}}, "b"),
        ({"parameters": {"order_id": "A-1001"}}, "a"),
        ({"text": "buyer@shop.example dented"}, "a"),
        ({"text": "take person"}, "b"),
        ({"text": "kettle"}, ""),
    ]:
        assert await found(playcall, **query) == list(expected), query


async def test_words_are_found_in_any_script(engine):
    await engine.deploy(worker=False)
    texts = {
        "de": "Die Größe paßt nicht, Café ＡＢＣ",
        "zh": "我想申请退货，订单A-1001。",
        "ja": "注文をキャンセルしたい",
        "ko": "환불을 원합니다",
        "th": "ฉันต้องการคืนเงิน",
        "ar": "أريد إِرْجَاع الطلب",
        "hi": "मुझे रिफंड चाहिए",
        "ru": "Хочу ВОЗВРАТ",
        "en": "It's a B-1001 (100% wool); DROP TABLE",
    }
    for name, text in texts.items():
        await record(engine, name, text)

    wanted = {
        "GRÖSSE cafe abc": "de",
        "退货": "zh",
        "我": "zh",
        "申请退货": "zh",
        "a-1001": "zh",
        "キャンセル": "ja",
    }
    wanted |= {
        "환불": "ko",
        "คืนเงิน": "th",
        "ارجاع": "ar",
        "रिफंड": "hi",
        "возврат": "ru",
        "it’s 100% drop": "en",
    }
    for text, name in wanted.items():
        assert await found(engine.playcall, text=text) == [name], text
    assert await found(engine.playcall, text="货退") == await found(engine.playcall, text="woo") == []


@settings(derandomize=True, max_examples=300, deadline=None, database=None)
@given(
    st.lists(st.text(), min_size=3, max_size=3),
    st.text("退货订单キャンセル환불", min_size=1),
    st.integers(0, 5),
)
def test_any_part_of_a_message_between_spaces_finds_it(parts, unspaced, start):
    held = terms.of_entry(EventKind.TURN, Turn(id="t", text=" ".join([*parts, unspaced])))

    assert terms.of_words(parts[1]) | terms.of_words(unspaced[start : start + 3]) <= held


async def test_pages_neither_skip_nor_repeat_while_conversations_arrive(engine):
    await engine.deploy(worker=False)
    for number in range(40):
        await record(engine, f"c{number}", "hello", at=1000.0 + number // 8)
    http = await engine.http()

    for path, query in (("/v1/conversations", {}), ("/v1/search", {"text": "hello"})):
        seen, more = [], {"limit": 7, "since": "1970-01-01T01:16:41+01:00"}
        while more.get("cursor", True):
            answer = await (http.post(path, json=query | more) if query else http.get(path, params=more))
            seen += [each for each in answer.json()["conversations"] if each["id"].startswith("c")]
            more["cursor"] = answer.json()["next"]
            await record(engine, f"new{len(query)}-{len(seen)}", "hello", at=2000.0)

        assert sorted(each["id"] for each in seen) == sorted(f"c{number}" for number in range(8, 40))
        assert seen == sorted(seen, key=lambda each: -each["started_at"])
    assert len(await found(engine.playcall, until=datetime.fromtimestamp(1001, UTC))) == 8


async def test_a_search_that_cannot_work_says_why(engine):
    http = await engine.http()

    for body, status, cause in [
        ({"text": "?!"}, 400, "no words"),
        ({"text": " ".join(map(str, range(100)))}, 413, "limit is 64"),
        ({"since": "yesterday"}, 400, "since"),
        ({"since": "a while ago in days"}, 400, "since"),
        ({"since": "2027"}, 400, "since"),
        ({"owner": "me"}, 400, "'queue'"),
        ({"cursor": 2**70}, 400, "cursor"),
        ({"customer": "buyer"}, 400, "customer"),
    ]:
        answer = await http.post("/v1/search", json=body)
        assert (answer.status_code, cause in answer.text) == (status, True), answer.text
    assert (await http.get("/v1/conversations", params={"text": "buyer"})).status_code == 400


async def test_storing_facts_writes_nothing_to_the_index_and_a_worker_catches_up(engine):
    await engine.deploy(worker=False)
    await record(engine, "quiet", "zebra")
    assert await indexed(engine.store, "zebra") == []

    await engine.start_worker()

    await eventually(lambda: indexed(engine.store, "zebra"))


async def test_indexers_that_race_over_a_long_conversation_agree(engine):
    await engine.deploy(worker=False)
    words = [f"word{number}" for number in range(900)]
    await record(engine, "long", *words)

    keys = await asyncio.gather(*(index_key(engine.store) for _ in range(3)))
    await asyncio.gather(*(catch_up(engine.store, key) for key in keys))

    assert (len(set(keys)), len(await indexed(engine.store, *words))) == (1, 900)


async def test_masked_values_leave_the_index_even_if_typed_before_they_were_known(engine):
    await engine.deploy({"agent.yaml": {"parameters": {"pin": {"sensitive": True}}}})
    await engine.send("My code is 739154 and my card 4111111111111111")
    assert await found(engine.playcall, text="739154") == [engine.id]

    await engine.send("Here again", parameters={"pin": "739154"})

    assert await found(engine.playcall, text="code again") == [engine.id]
    assert await indexed(engine.store, "739154", "4111111111111111", terms.of_value("pin", "739154")) == []
    assert "739154" not in repr(await engine.playcall.search.inspect(engine.id))


@pytest.mark.parametrize("searched", [True, False])
async def test_erasure_takes_the_terms_along_even_from_a_slow_indexer(engine, searched):
    await engine.deploy()
    await engine.send("zebra")
    await engine.playcall.operations.close(engine.id)
    late = index.IndexUpdate(
        engine.id, 0, 2, index.hashed(await index_key(engine.store), ["zebra"]), 0, False
    )
    if searched:
        assert await found(engine.playcall, text="zebra") == [engine.id]

    await engine.playcall.privacy.erase(engine.id)
    await engine.store.write(index.add, [late])

    assert await indexed(engine.store, "zebra") == []
    assert await found(engine.playcall, owner="nobody") == [engine.id]


async def test_with_encryption_the_files_hold_neither_words_nor_the_key_to_the_index(engine):
    await engine.deploy(worker=False)
    old, new, file = "A" * 43 + "=", "B" * 42 + "A=", engine.folder / "sealed.db"
    async with Store.open(file, {"PLAYCALL_ENCRYPTION_KEYS": old}, migrate=True) as store:
        await record(engine, "sealed", "zebra", store=store)
        await Search(store, OWNER).find(Query())
        key = await index_key(store)

    assert not any(secret in file.read_bytes() for secret in (b"zebra", key, key.hex().encode()))
    async with Store.open(file, {"PLAYCALL_ENCRYPTION_KEYS": f"{new},{old}"}, migrate=True) as store:
        assert len((await Search(store, OWNER).find(Query(text="zebra"))).conversations) == 1


async def test_a_sensitive_value_that_is_also_a_word_of_the_journals_hides_no_message(engine):
    await engine.deploy({"agent.yaml": {"parameters": {"password": {"sensitive": True}}}})
    engine.model.answers("Thank you.")
    await engine.send("zebra", parameters={"password": "turn"})

    assert await found(engine.playcall, text="zebra") == [engine.id]
    assert await found(engine.playcall, text="turn") == []


async def test_entries_that_a_newer_worker_wrote_do_not_stop_the_index(engine):
    await engine.deploy(worker=False)
    await record(engine, "c1", "zebra")
    for kind, body in (
        ("something.new", {"text": "okapi"}),
        (EventKind.INVOKED, {"invocation": 1, "entry": {"kind": "script", "name": "okapi"}}),
    ):
        await engine.store.write(
            journal.annotate, "c1", JournalEvent(kind=kind, actor="engine", at=1, body=body)
        )

    assert await found(engine.playcall, text="zebra") == ["c1"]
