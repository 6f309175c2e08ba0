"""Whatever functions an agent has, every provider takes them, and their calls come back in the author's names."""

import random

from jsonschema import Draft202012Validator

from playcall.core.model_messages import Call, Function, ModelMessage, ResultMessage
from playcall.models.renaming import renaming_for
from tests.integration.providers.prompts import HELLO, answered, changed, every_provider
from tests.support.model import call

TEXT = {"type": "string"}
NAMES = [
    "page[size]",
    "page_size",
    "$filter",
    "filter",
    "a.b",
    "X-Id",
    "größe",
    "名前",
    "姓",
    "2nd",
    "",
    "x" * 90,
]


def function(name, description="", **schema):
    return Function(name=name, description=description, parameters={"type": "object"} | schema)


NODE = {"type": "object", "properties": {"next": {"$ref": "#/$defs/node"}, "leaf": TEXT}}
AWKWARD = (
    function(
        "3pl_track", properties={"page[size]": {"type": "integer"}, "$filter": TEXT}, required=["$filter"]
    ),
    function("nothing"),
    function(
        "lists", properties={"any": {"type": "array"}, "maybe": {"type": ["array", "null"]}, "all": True}
    ),
    function(
        "either", oneOf=[{"properties": {"email": TEXT}, "required": ["email"]}, {"properties": {"id": TEXT}}]
    ),
    function(
        "both", allOf=[{"$ref": "#/$defs/a"}], **{"$defs": {"a": {"properties": {"a": TEXT}}}, "not": {}}
    ),
    function("tree", properties={"root": {"$ref": "#/$defs/node"}}, **{"$defs": {"node": NODE}}),
    function(
        "fussy", "Long. " * 300, properties={"code": TEXT | {"pattern": r"(?<=\p{L})\d"}}, required=["other"]
    ),
    function("x" * 64, properties=dict.fromkeys(NAMES, TEXT)),
)


@every_provider
async def test_awkward_functions_are_accepted(providers, name):
    server, model = await providers.start(name)
    prompt = changed(HELLO, functions=AWKWARD)
    server.script = lambda asked: (
        "Done." if asked.after_call else call("call_3pl_track", page_size=5, filter="new")
    )
    message = (await model.complete(prompt, len)).message
    assert [(each.name, each.arguments) for each in message.calls] == [
        ("3pl_track", {"page[size]": 5, "$filter": "new"})
    ]
    await model.complete(answered(prompt, message), len)
    asked = server.asked[-1]
    assert asked.messages[-2]["calls"] == [("call_3pl_track", {"page_size": 5, "filter": "new"})]
    assert list(asked.functions["either"]["parameters"]["properties"]) == ["email", "id"]
    assert "leaf" in str(asked.functions["tree"]) and len(asked.functions) == len(AWKWARD)
    assert name in ("mistral", "deepseek", "template") or not server.refused


def test_any_arguments_fit_the_schema_that_is_sent_and_come_back_unchanged():
    dice = random.Random(10)

    def made_up(depth):
        """A schema, and a value that fits it."""
        kind = (
            dice.choice(["text", "map", "list", "object", "object"] if depth < 3 else ["text"])
            if depth
            else "object"
        )
        if kind == "text":
            return TEXT, dice.choice(NAMES)
        if kind == "map":  # Its keys are data, even where they look like a new name.
            return {"type": "object"}, dict.fromkeys(dice.sample([*NAMES, "page_size_2", "a_b"], 3), 1)
        if kind == "list":
            schema, value = made_up(depth + 1)
            return {"type": "array", "items": schema}, [value]
        parts = {name: made_up(depth + 1) for name in dice.sample(NAMES, 4)}
        schema = {"type": "object", "properties": {name: each[0] for name, each in parts.items()}}
        return schema | {"required": list(parts), "additionalProperties": False}, {
            k: v[1] for k, v in parts.items()
        }

    for _ in range(200):
        schema, arguments = made_up(0)
        renaming = renaming_for((Function(name="9", description="", parameters=schema),))
        original = Call(id="a", name="9", arguments=arguments)
        (sent,) = renaming.to_wire([ModelMessage(calls=(original,)), ResultMessage(call_id="a", name="9")])[
            0
        ].calls
        Draft202012Validator(renaming.functions[0].parameters).validate(sent.arguments)
        assert (sent.name, renaming.from_wire(sent)) == (renaming.functions[0].name, original)


def test_nothing_that_a_call_needs_is_hidden_from_the_model():
    pair = {"type": "array", "prefixItems": [TEXT, {"type": "object", "properties": {"x-y": TEXT}}]}
    schema = {
        "allOf": [{"properties": {"pair": pair}}],
        "properties": {"same": {"$ref": "#/allOf/0/properties/pair"}},
        "if": {"required": ["pair"]},
        "then": {"properties": {"why": TEXT}, "required": ["why"]},
    }
    renaming = renaming_for((function("f", **schema),))
    sent = renaming.functions[0].parameters
    assert sent["properties"].keys() == {"pair", "same", "why"} and "$ref" not in str(sent)
    made = Call(id="a", name="f", arguments={"same": ["a", {"x_y": "b"}]})
    assert renaming.from_wire(made).arguments == {"same": ["a", {"x-y": "b"}]}
