"""Examples reach the model as message turns, and every call records which and why."""

import json

import msgspec

from playcall.core.journal import EventKind
from playcall.engine.records.effects import ModelCall
from playcall.store import blobs

FULL = {
    "name": "full",
    "selection": "always",
    "input_summary": "Asked for a return.",
    "inputs": {"order_id": "X-9"},
    "actions": [
        {"user": "send it back"},
        {"tool": {"name": "orders", "action": "getOrder", "input": {"id": "X-9"}, "output": "404 Not found"}},
        {
            "playbook": {
                "name": "refund",
                "input_summary": "Pay.",
                "inputs": {"order_id": "X-9"},
                "output_summary": "Paid.",
                "outputs": {"amount": 3},
            }
        },
        {"agent": "Paid back."},
    ],
    "output_summary": "Returned.",
    "state": "OK",
}


class Called(msgspec.Struct):
    call: ModelCall


def example(name, user, **more):
    return {"name": name, "actions": [{"user": user}, {"agent": f"answer to {name}"}], **more}


async def test_every_kind_of_action_is_a_real_message_turn(engine):
    await engine.deploy({"agent.yaml": {"start": "returns"}, "playbooks/returns.yaml": {"examples": [FULL]}})
    await engine.send("hello")
    messages = engine.model.asked[0].messages[1:]
    calls = [item["function"] for message in messages for item in message.get("tool_calls", [])]
    assert [(item["name"], json.loads(item["arguments"])) for item in calls] == [
        ("getOrder", {"id": "X-9"}),
        ("run_refund", {"summary": "Pay.", "order_id": "X-9"}),
        ("finish", {"state": "OK", "summary": "Returned."}),
    ]
    results = [message["content"] for message in messages if message["role"] == "tool"]
    assert results[:2] == ["404 Not found", '{"state":"OK","summary":"Paid.","amount":3}']
    assert "Asked for a return." in messages[0]["content"]
    assert messages[-1]["content"].endswith("hello")

    (event,) = await engine.events(EventKind.MODEL)
    functions, instructions, examples, conversation = [
        await engine.store.read(blobs.get, blobs.SHARED, digest)
        for digest in event["call"]["prompt"]["blocks"]
    ]
    assert json.loads(instructions) == engine.model.asked[0].system
    assert (b"run_refund" in functions, b"send it back" in examples, conversation) == (True, True, None)
    assert event["call"]["answer"]["usage"] == {"input": 100, "output": 10}


async def test_a_call_records_which_examples_were_used_or_dropped_and_why(engine):
    examples = [
        example("pinned", "good morning", selection="always"),
        example("hidden", "my kettle is dented", selection="never"),
        example("german", "mein Wasserkocher", language="de"),
        example("matched", "something else entirely", match="user:DENTED"),
        example("close", "my kettle arrived dented"),
        example("far", "what are your opening hours"),
    ]
    await engine.deploy(
        {"agent.yaml": {"model": {"dynamic_examples": 2}}, "playbooks/steering.yaml": {"examples": examples}}
    )
    await engine.send("my kettle is dented")
    assert [item["name"] for item in examples if f"answer to {item['name']}" in engine.model.asked[0]] == [
        "pinned",
        "matched",
        "close",
    ]
    (entry,) = await engine.entries(EventKind.MODEL)
    selection = entry.read(Called).call.prompt.examples
    assert selection.expand(engine.release.playbooks["steering"].examples) == [
        ("pinned", True, "always"),
        ("hidden", False, "never"),
        ("german", False, "language"),
        ("matched", True, "word match"),
        ("close", True, "relevance"),
        ("far", False, "relevance"),
    ]


async def test_examples_that_do_not_fit_the_budget_are_recorded_as_dropped(engine):
    examples = [example(f"e{number}", "word " * 20, selection="always") for number in range(200)]
    await engine.deploy(
        {"agent.yaml": {"model": {"token_budget": 1500}}, "playbooks/steering.yaml": {"examples": examples}}
    )
    await engine.send("hello")
    (entry,) = await engine.entries(EventKind.MODEL)
    fates = entry.read(Called).call.prompt.examples.expand(engine.release.playbooks["steering"].examples)
    assert {(used, why) for _, used, why in fates} == {(True, "always"), (False, "budget")}
    assert len(str(engine.model.asked[0].messages)) < 1500 * 4
