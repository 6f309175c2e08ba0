"""In an agent's own files too, a value keeps its text wherever a schema says string."""

import pytest

from playcall.authoring import editing
from tests.support.shapes import SPELLINGS
from tests.unit.authoring.folders import EXAMPLE, REFUND, SHOP, extra_example, read

FUNCTION = """\
function:
  input:
    properties:
      a: {type: string, enum: [TEXT], const: TEXT, default: TEXT, example: TEXT, examples: [TEXT]}
      b: {allOf: [{$ref: "#/$defs/text"}], default: TEXT}
      c: {type: string, $ref: "#/$defs/choices"}
      d: {type: number, maximum: 2.50, default: 1.10}
    $defs: {text: {type: string}, choices: {enum: [TEXT]}}
  output: {type: array, items: {type: string}, default: [TEXT]}
"""


@pytest.mark.parametrize("text", SPELLINGS)
def test_schemas_parameters_and_headers(tmp_path, text):
    parameters = "parameters: {a: {enum: [TEXT], default: TEXT}, b: {type: array, items: {enum: [TEXT]}}}"
    files = {
        "tools/pick.yaml": FUNCTION,
        "agent.yaml": SHOP["agent.yaml"] + parameters,
        "tools/orders.yaml": SHOP["tools/orders.yaml"] + "headers: {X-Version: TEXT}",
    }
    release = read(tmp_path, {file: content.replace("TEXT", text) for file, content in files.items()}).release
    action = release.action("pick", "")
    a, b, _, d = action.parameters["properties"].values()
    assert a == dict.fromkeys(("const", "default", "example"), text) | {
        "type": "string",
        "enum": [text],
        "examples": [text],
    }
    assert (b["default"], action.parameters["$defs"]["choices"]) == (text, {"enum": [text]})
    assert d == {"type": "number", "maximum": 2.5, "default": 1.1}
    assert action.result["default"] == [text]
    single, several = release.agent.parameters.values()
    assert (single.enum, single.default, several.items.enum) == ([text], text, [text])
    assert release.tools["orders"].headers == {"X-Version": text}


@pytest.mark.parametrize("schema", ["type: 5", "anyOf: 5", "properties: [a]", "enum: 1.10", "$ref: 1.10"])
def test_a_malformed_schema_is_still_an_error(tmp_path, schema):
    tool = f"function: {{input: {{properties: {{a: {{{schema}, default: {{b: 1.10}}}}}}}}}}"
    (error,) = read(tmp_path, {"tools/pick.yaml": tool}).errors
    assert "JSON Schema" in error.message


def test_arguments_that_flows_and_handlers_pass(tmp_path):
    call = "{name: orders, action: getOrder, input: {id: 1.10, lines: 2}}"
    handlers = f"""\
tools: [orders]
steps: Use ${{FLOW:check}}.
handlers:
  - {{event: a, then: {{tool: {call}}}}}
  - {{event: b, then: {{flow: check, parameters: {{zip: 10115}}}}}}
  - {{event: c, then: {{finish: OK, parameters: {{amount: 1.10}}}}}}
"""
    flow = f"inputs: {{zip: string}}\nentry: {{tool: {call}}}"
    release = read(tmp_path, {"playbooks/refund.yaml": REFUND + handlers, "flows/check.yaml": flow}).release
    first, second, third = (handler.then for handler in release.playbooks["refund"].handlers)
    assert first.tool.input == release.flows["check"].entry.tool.input == {"id": "1.10", "lines": 2}
    assert (second.parameters, third.parameters) == ({"zip": "10115"}, {"amount": 1.1})


def test_a_form_keeps_the_values_beside_the_one_that_it_changes(tmp_path):
    use = "{name: orders, action: getOrder, input: {id: 1.10}, output: {paid: no, zip: 12:30, days: 4}}"
    read(tmp_path, {EXAMPLE: f"actions:\n  - tool: {use}\n"})
    file = editing.read_file(tmp_path, EXAMPLE)
    value = file.value.model_dump(mode="json")
    value["actions"][0]["tool"]["output"]["days"] = 5
    editing.save_value(tmp_path, EXAMPLE, file.version, value)
    tool = extra_example(read(tmp_path)).actions[0].tool
    assert (tool.input, tool.output) == ({"id": "1.10"}, {"paid": False, "zip": "12:30", "days": 5})


def test_a_form_saves_a_file_that_has_non_breaking_spaces_after_its_keys(tmp_path):
    read(tmp_path, {EXAMPLE: "description:\xa0|\n  Asks: why?\nactions:\n  - user: Hi  # Short.\n"})
    file = editing.read_file(tmp_path, EXAMPLE)
    editing.save_value(tmp_path, EXAMPLE, file.version, file.value.model_dump() | {"selection": "always"})
    assert editing.read_file(tmp_path, EXAMPLE).text == (
        "description: |\n  Asks: why?\nselection: always\nactions:\n  - user: Hi  # Short.\n"
    )
