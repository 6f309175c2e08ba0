"""Examples reach the model as message turns, and every call records which and why."""

import json

from playcall.core.journal import EventKind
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
