import pytest

from playcall.core.errors import DefinitionError
from tests.support.shapes import TEXT, record


def test_a_client_function_is_one_action_named_after_the_tool(load):
    action = load(
        {"description": "Where.", "function": {"input": record("a", a=TEXT), "output": TEXT}}
    ).action
    assert (action.name, action.runner, action.effect, action.description) == (
        "shop",
        "client",
        "write",
        "Where.",
    )
    assert (action.parameters, action.result) == (record("a", a=TEXT), TEXT)
    action = load({"function": {}, "read_only": True}).action
    assert (action.effect, action.parameters) == ("read", record())


@pytest.mark.parametrize(
    ("schema", "message"),
    [
        ({"city": "string"}, "JSON Schema of an object"),
        (TEXT, "JSON Schema of an object"),
        (record(a={"type": "text"}), "not JSON Schema: 'text' is not one of .*'string'"),
        (record(a={"$ref": "other.json"}), "points to nothing"),
    ],
)
def test_a_bad_input_schema_is_refused(load, schema, message):
    with pytest.raises(DefinitionError, match=message):
        load({"function": {"input": schema}})
