"""Conversations saved as scenarios and examples, without their personal details."""

import json
import string

import pytest
import yaml
from hypothesis import given, settings
from hypothesis import strategies as st

from playcall.audit.scenarios.personal import Placeholders
from playcall.audit.scenarios.saving import draft_example, draft_scenario, invocations
from playcall.authoring.folder import build_release
from playcall.core.errors import BadInput, Conflict, NotFound
from playcall.engine.records.requests import Event
from playcall.simulation.scenarios.cases import read_cases
from playcall.simulation.scenarios.suite import run_cases
from tests.support.model import call, finish
from tests.support.stories import FLOWS, RETURN, a_return, journey


def cleaned(data, private=()):
    placeholders = Placeholders(private)
    placeholders.learn(data)
    return placeholders.replace(data)


@pytest.fixture
def passes(engine, runner):
    async def passes(draft, *answers):
        folder = engine.folder / "agent"
        path = draft.write(folder)
        cases, findings = read_cases(folder, build_release(folder))
        engine.model.answers(*answers)
        (result,) = await run_cases(cases, runner, "openai:scripted")
        path.unlink()
        assert findings == []
        return result.failure is None

    return passes


async def test_a_conversation_and_its_invocations_become_scenarios_and_examples(engine, recorded, passes):
    await a_return(engine)
    recording, folder = await recorded(), engine.folder / "agent"
    number = {each.entry.name: each.invocation for each in invocations(recording)}
    assert await passes(draft_scenario(recording, "whole"), *RETURN)
    assert not await passes(draft_scenario(recording, "whole"), *RETURN[:3], "No.")
    assert await passes(draft_scenario(recording, "part", number["returns"]), *RETURN[1:7])

    for name in number:
        draft_example(recording, "real", number[name]).write(folder)
    (example,) = build_release(folder).playbooks["returns"].examples
    assert example.model_dump(exclude_defaults=True) == {
        "name": "real",
        "input_summary": "Wants to return A-1.",
        "inputs": {"order_id": "A-1"},
        "actions": [
            {
                "tool": {
                    "name": "orders",
                    "action": "getOrder",
                    "input": {"id": "A-1"},
                    "output": {"id": "A-1", "item": "kettle"},
                }
            },
            {"agent": "Shall I refund it?"},
            {"user": "yes"},
            {
                "playbook": {
                    "name": "refund",
                    "inputs": {"order_id": "A-1"},
                    "outputs": {"amount": 30},
                    "input_summary": "Agreed.",
                    "output_summary": "Paid.",
                }
            },
        ],
        "output_summary": "Returned.",
        "state": "OK",
    }
    (steering,) = build_release(folder).playbooks["steering"].examples
    assert [action.user or action.agent for action in steering.actions] == [
        "I want to return A-1",
        None,
        "Anything else?",
    ]

    with pytest.raises(Conflict, match="exists"):
        draft_example(recording, "real", 1).write(folder)
    with pytest.raises(BadInput, match=r"1 \(steering\), 2 \(returns\)"):
        draft_example(recording, "real")
    with pytest.raises(NotFound, match="no invocation 99"):
        draft_scenario(recording, "real", 99)
    with pytest.raises(BadInput, match="A name has"):
        draft_scenario(recording, "../agent")


async def test_a_journey_is_saved_with_its_events_and_its_time(engine, recorded, passes):
    await engine.deploy(journey(after="50ms"))
    answers = (
        *(call("run_returns"), call("wait_for_parcel"), "Post it.", call("schedule_check_in"), "It came."),
        *(call("wait_for_parcel"), "Another?"),
    )
    engine.model.answers(*answers)
    await engine.send("a return")
    await engine.send(event=Event(name="parcel", data={"kg": 2}))
    await engine.until_said("Another?")
    await engine.playcall.operations.close(engine.id)
    recording = await recorded()
    assert await passes(draft_scenario(recording, "journey"), *answers)
    actions = yaml.safe_load(draft_example(recording, "journey", 2).text)["actions"]
    assert [action["event"] for action in actions if "event" in action] == [
        {"name": "parcel", "data": {"kg": 2}},
        {"name": "check_in"},
    ]


async def test_a_conversation_with_flows_is_saved_with_its_pages_and_its_date(engine, recorded, passes):
    await engine.deploy(FLOWS)
    engine.model.answers(call("run_claim"), "More?")
    await engine.send("my parcel is damaged")
    await engine.send("twenty")
    draft = draft_scenario(await recorded(), "claim")
    assert all(text in draft.text for text in ("now: ", "page: START_PAGE"))
    assert await passes(draft, call("run_claim"), "More?")


async def test_no_personal_detail_is_saved(engine, recorded):
    await engine.deploy(
        {"agent.yaml": {"parameters": {"pin": {"sensitive": True}, "who": {"trusted": True}}}}
    )
    engine.shop.on_order = lambda order: {
        "item": {"name": "kettle"},
        "buyer": {"name": "Aaaa Bbbb", "address": {"line1": "7 Cccc Road", "city": "Dddd", "country": "NO"}},
    }
    engine.model.answers(
        call("getOrder", id="A-1"), "Hello AAAA of Dddd, C-5511.", finish(summary="For Bbbb.")
    )
    text = "I am aaaa (eeee@shop.test, +47 22 33 44 55), pin 90817, card 4242 4242 4242 4242"
    await engine.send(text, trusted={"who": "C-5511"}, parameters={"pin": "90817"})
    await engine.send("bye")
    recording = await recorded()
    for draft in draft_scenario(recording, "it"), draft_example(recording, "it"):
        for secret in ("aaaa", "bbbb", "cccc", "dddd", "eeee", "5511", "90817", "4242", "33 44"):
            assert secret not in draft.text.lower()
        assert all(
            kept in draft.text for kept in ("kettle", "A-1", "I am Firstname1", "Firstname1 Lastname1")
        )


@pytest.mark.parametrize(
    ("data", "expected"),
    [
        (
            ["Call (202) 555-0188", {"phone": "202.555.0188"}],
            ["Call +1-202-555-0101", {"phone": "+1-202-555-0101"}],
        ),
        ([{"firstName": "Will"}, "Will will go"], [{"firstName": "Firstname1"}, "Firstname1 will go"]),
        ([{"customer_name": "甲乙"}, "我是甲乙。"], [{"customer_name": "Firstname1"}, "我是Firstname1。"]),
        ([{"user_id": 48213}, "it is 48213"], [{"user_id": 90001}, "it is 90001"]),
        ({"x@shop.test": "X@shop.test."}, {"person1@example.com": "person1@example.com."}),
        ("Pay DE89 3704 0044 0532 0130 00 now", "Pay id-90001 now"),
        ([{"address": "7 Cccc Road, Dddd"}, "in dddd"], [{"address": "1 Example Street"}, "in Exampletown1"]),
    ],
)
def test_a_detail_has_one_placeholder_however_it_is_written(data, expected):
    assert cleaned(data) == expected


def test_what_is_not_personal_stays():
    data = {
        "name": "Kettle",
        "price": 30,
        "text": "A-1001 of 2026-03-01 06:00:00, $1,200.50, 112-3456789-1234567",
    }
    data["trip"] = {"notify_customer": "yes", "send_email": "yes", "passengers": 2}
    assert cleaned(data) == data


@settings(derandomize=True, max_examples=60, deadline=None)
@given(
    st.lists(st.text(string.ascii_letters + "äßé'-", min_size=2).map("Zq{}x".format), min_size=1, max_size=4)
)
def test_a_name_in_the_data_is_gone_from_every_text(names):
    data = {"said": [f"Hi, {name}!" for name in names], "people": [{"last_name": name} for name in names]}
    assert "zq" not in json.dumps(cleaned(data)).lower()
