"""Prompts that the provider tests share."""

import msgspec
import pytest

from playcall.core.model_messages import Call, Function, ModelMessage, Prompt, ResultMessage, UserMessage
from tests.support.model import Says, call
from tests.support.providers import PROVIDERS

every_provider = pytest.mark.parametrize("name", PROVIDERS)

GET_ORDER = Function(
    name="get_order",
    description="Look an order up.",
    parameters={"type": "object", "properties": {"id": {"type": "string"}}, "required": ["id"]},
)
EXAMPLE = (
    UserMessage(text="[New conversation]", note=True),
    UserMessage(text="Where is B-2?"),
    ModelMessage(calls=(Call(id="e00000001", name="get_order", arguments={"id": "B-2"}),)),
    ResultMessage(call_id="e00000001", name="get_order", output={"status": "lost"}),
)
"""It ends with a result, as an example that finishes its playbook does."""
ORDER = Prompt(
    system="Help with orders.",
    functions=(GET_ORDER,),
    messages=(*EXAMPLE, UserMessage(text="[New conversation]", note=True), UserMessage(text="Where is A-1?")),
    shared=len(EXAMPLE),
    temperature=0,
    max_output_tokens=200,
)
HELLO = Prompt(system="Be kind.", messages=(UserMessage(text="Hi"),))


def changed(prompt, **changes):
    return msgspec.structs.replace(prompt, **changes)


def answered(prompt, message, output="shipped", *more):
    """The prompt after this message and a result for each of its calls, as it comes back out of storage."""
    results = [ResultMessage(call_id=call.id, name=call.name, output=output) for call in message.calls]
    longer = changed(prompt, messages=(*prompt.messages, message, *results, *more))
    return msgspec.json.decode(msgspec.json.encode(longer), type=Prompt)


async def look_up(server, model, prompt):
    """Two calls, their results, a reply and a further turn. Gives the text that was streamed."""
    calls = Says("One moment. ") + call("get_order", id="A-1") + call("get_order", id="A-2")
    server.script = lambda asked: (
        "It has shipped." if asked.after_call else "Bye." if "Thanks" in asked else calls
    )
    heard = []
    first = await model.complete(prompt, heard.append)
    assert [(each.name, each.arguments) for each in first.message.calls] == [
        ("get_order", {"id": "A-1"}),
        ("get_order", {"id": "A-2"}),
    ]
    prompt = answered(prompt, first.message, {"$ref": "#/order", "status": "shipped"})
    second = await model.complete(prompt, heard.append)
    assert "shipped" in server.asked[-1].last and "#/order" in server.asked[-1].last
    prompt = answered(prompt, second.message, None, UserMessage(text="Thanks"))
    third = await model.complete(prompt, heard.append)
    assert [each.message.text.strip() for each in (first, second, third)] == [
        "One moment.",
        "It has shipped.",
        "Bye.",
    ]
    assert second.usage.input > 0 < second.usage.output
    return "".join(heard)
