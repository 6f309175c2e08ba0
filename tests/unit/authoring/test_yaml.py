"""Files as people type and save them."""

import json

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from playcall.authoring.validation import read_value, validate
from playcall.authoring.yaml_reader import YamlDocument
from playcall.playbooks.definitions.playbook import Playbook
from tests.unit.authoring.folders import (
    EXAMPLE,
    RETURNS,
    SHOP,
    assert_only,
    extra_example,
    read,
    with_example,
)

PLAYBOOK = "playbooks/returns.yaml"


@pytest.mark.parametrize(
    "text",
    [
        "no",
        "Yes",
        "true",
        "007",
        "1.10",
        "2024-05-20",
        "null",
        "~",
        "12:30",
        "1e3",
        "0x1F",
        ".nan",
        "=",
        "C#5",
    ],
)
def test_text_stays_text(tmp_path, text):
    example = extra_example(read(tmp_path, with_example(f"actions:\n- user: {text}\n- agent: {text}")))
    assert (example.actions[0].user, example.actions[1].agent) == (text, text)


def test_payloads_take_the_types_of_their_schemas(tmp_path):
    text = """
        actions:
          - tool:
              name: orders
              action: getOrder
              input: {id: 0123, lines: 02}
              output:
                item: 1.10
                zip: 10115
                days: 4
                paid: no
                details: {day: 2024-05-20, code: 007, ref: 12e3, price: 19.90, ok: true, country: NO,
                          iccid: 89490200001234567890123, quoted: "5", gone: null}
          - playbook: {name: refund, inputs: {order_id: 1001}, outputs: {amount: 19.90}, state: ok}
    """
    report = read(tmp_path, with_example(text))
    tool, playbook = extra_example(report).actions
    assert report.findings == ()
    assert tool.tool.input == {"id": "0123", "lines": 2}
    assert tool.tool.output == {
        "item": "1.10",
        "zip": "10115",
        "days": 4,
        "paid": False,
        "details": {
            "day": "2024-05-20",
            "code": "007",
            "ref": "12e3",
            "price": 19.9,
            "ok": True,
            "country": "NO",
            "gone": None,
            "iccid": "89490200001234567890123",
            "quoted": "5",
        },
    }
    assert (playbook.playbook.inputs, playbook.playbook.outputs) == ({"order_id": "1001"}, {"amount": 19.9})


def test_settings_take_the_types_of_their_fields(tmp_path):
    text = """
name: 2024
start: returns  # the first
description:
language: no
parameters:
  bare:
  zip: {default: 10115, enum: [10115, 01067]}
  count: {type: Integer, default: 3, trusted: yes}
  codes: {type: array, items: string, default: [1, 2]}
limits: {client_tool_timeout: 5m}
"""
    agent = read(tmp_path, {"agent.yaml": text}).release.agent
    assert (agent.name, agent.language, agent.limits.client_tool_timeout) == ("2024", "no", 300)
    assert [each.default for each in agent.parameters.values()] == [None, "10115", 3, ["1", "2"]]
    assert agent.parameters["zip"].enum == ["10115", "01067"]
    assert agent.parameters["count"].trusted


@pytest.mark.parametrize(
    "saved",
    [
        "\ufeff" + RETURNS,
        RETURNS.replace("\n", "\r\n"),
        RETURNS.replace("\n", "\r"),
        RETURNS.rstrip(),
        f"---\n{RETURNS}---\n",
        RETURNS.replace("  ", "\xa0\xa0").replace("- ", "-\xa0").replace("goal: ", "goal:\xa0"),
        RETURNS.replace("order.", "order.  # a comment"),
        RETURNS.replace("goal: ", "goal:\t"),
    ],
)
def test_the_way_a_file_is_saved_changes_nothing(tmp_path, saved):
    clean = read(tmp_path).release
    report = read(tmp_path, {PLAYBOOK: saved})
    assert report.findings == ()
    assert report.release.playbooks == clean.playbooks


@pytest.mark.parametrize(
    "steps",
    [
        "\n  - Look it up with ${TOOL: orders}.",
        "\n  - Use ${TOOL: orders} or ${PLAYBOOK: refund}.",
        "\n  - Ask about order #12 first.",
        "\n  - Note: this matters.",
        "\n- Ask.\n  - Ask again.",
        "  # to do\n  - Ask.\n  Then answer.",
        "\n  1. Ask.\n  2. Answer.",
        "\n  Ask for the id.\n  Look it up with ${TOOL: orders}.",
        "\n  Look it up with ${TOOL: orders}.",
        " >\n  - Ask.\n  - Answer.",
    ],
)
def test_a_forgotten_bar_is_named(tmp_path, steps):
    assert_only(
        read(tmp_path, {PLAYBOOK: f"goal: Help.\nsteps:{steps}\n"}), "error", PLAYBOOK, 2, "`steps: |`"
    )


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ("Where is order #12?", "`#12?` for a comment"),
        ("My order # is 12", "`# is 12` for a comment"),
        ("Note: this is urgent", "colon in `Note:`"),
        ("Use ${TOOL: orders}", "colon in `${TOOL:`"),
        ("Here are the options:", "colon in `options:`"),
        ("[laughs]", "as a list"),
        ("[laughs] sure", "for a list"),
        ("{name: x}", "as keys and values"),
        ("*sigh* fine", "`*`"),
        ("*sigh", "for an alias"),
        ("&co is the firm", "for an anchor"),
        ("!urgent help", "for a tag"),
        ("@support help", "`@`"),
        ("- yes", "`-`"),
        ('"Blue" is what I want', 'ends it at the next "'),
        ("'tis broken", "never closes"),
        ('"C:\\Users"', "backslash"),
        ("“Where is it?”", "curly quotes"),
    ],
)
@pytest.mark.parametrize(
    ("file", "template", "line"),
    [(PLAYBOOK, "goal: {}\ntype: task\n", 1), (EXAMPLE, "actions:\n  - user: {}\n  - agent: Hi\n", 2)],
)
def test_prose_that_yaml_would_misread_is_named(tmp_path, text, cause, file, template, line):
    assert_only(read(tmp_path, {file: template.format(text)}), "error", file, line, cause)


@pytest.mark.parametrize(
    ("text", "line", "cause"),
    [
        ("actions:\n  - {user: Hello, I want a refund}", 2, "a comma ends a text"),
        ("actions:\n  - {user: order #12}\n  - agent: Hi", 2, "comment"),
        ("actions:\n  - event: {name: paid, data: {amount: 1,000}}", 2, "a comma ends a text"),
        ("actions:\n  - event:\n      name: paid\n      data: #12", 4, "comment"),
        ("actions:\n  - user: #12 is late", 2, "comment"),
        ("actions:\n  - user: Hi\n    user: Hello", 3, "given twice, first on line 2"),
        ("actions:\n  - user: Hi\n    agent: Hello", 2, "exactly one of"),
        ("actions:\n  - user:Hi", 2, "space after the colon"),
        ("actions:\n\t- user: Hi", 2, "tab"),
        ("actions:\n  - user: Hi\n - agent: Hello", 3, "Line the key"),
        ("actions:\n  user: Hi", 1, "a list"),
        ("name: a\n<<<<<<< HEAD\nstate: OK\n=======\nstate: FAILED\n>>>>>>> b\n", 2, "merge conflict"),
        ("```yaml\nname: a\n```", 1, "code fence"),
        ("description: |\n- a", 2, "not indented"),
        ("actions:\n  - tool: {name: orders, output: Error: 404}", 2, "colon in `Error:`"),
        ("name: a\n---\nname: b", 3, "second document"),
        ("name: é\ndescription: a\x00", 2, "U+0000"),
        ("name: a\ndescription: café".encode("cp1252"), 2, "UTF-8"),
        ("name: a".encode("utf-16"), 1, "UTF-8"),
        ("", 1, "empty"),
        ("# nothing yet\n", 1, "empty"),
        ("- user: Hi", 1, "keys and values"),
        ("state: OK\nname: !!python/name:os.getcwd x", 2, "tag"),
        ("state: cancled", 1, "Did you mean `CANCELLED`?"),
        ("name: a\nactions:\n  - usr: Hi", 3, "Did you mean `user`?"),
        ("actions:\n  - tool: {action: getOrder}", 2, "`name` is missing"),
    ],
)
def test_a_faulty_file_has_its_cause_named(tmp_path, text, line, cause):
    assert_only(read(tmp_path, {EXAMPLE: text}), "error", EXAMPLE, line, cause)


def test_anchors_and_merges(tmp_path):
    text = """
        actions:
          - tool: &lookup {name: orders, action: getOrder, input: {id: &id 7}}
          - user: *id
          - tool: {<<: *lookup, action: cancelOrder}
    """
    first, said, second = extra_example(read(tmp_path, with_example(text))).actions
    assert (first.tool.action, said.user, second.tool.action) == ("getOrder", "7", "cancelOrder")
    assert second.tool.input == {"id": "7"}


DOUBLING = "a0: &a0 [x, x]\n" + "".join(f"a{n + 1}: &a{n + 1} [*a{n}, *a{n}]\n" for n in range(40))
DEEPENING = "a0: &a0 [x]\n" + "".join(f"a{n + 1}: &a{n + 1} [*a{n}]\n" for n in range(400))
OVERSIZED = {
    "expand": (DOUBLING, "aliases expand"),
    "aliased depth": (DEEPENING, "nested"),
    "depth": ("inputs: " + "[" * 100_000, "nested"),
    "cycle": ("inputs: &a {b: *a}", "alias"),
    "size": ("name: " + "x" * 9_000_000, "larger than 8 MB"),
}


@pytest.mark.parametrize("case", OVERSIZED)
def test_limits(tmp_path, case):
    text, cause = OVERSIZED[case]
    (finding,) = read(tmp_path, {EXAMPLE: text}).errors
    assert cause in finding.message


def parse(text):
    document = YamlDocument("playbook.yaml")
    document.parse(text.encode())
    value = read_value(document, Playbook)
    playbook = document.root and validate(document, Playbook, value)
    return playbook, document.findings


WORDS = st.sampled_from(
    [*"-:#,'\"[]{}&*!|>%@`?\\", " ", " ", " ", "no", "007", "1.10", "order", "${TOOL: x}", "é"]
)


@settings(derandomize=True, max_examples=500, deadline=None)
@given(st.lists(WORDS, min_size=1, max_size=8).map(lambda words: " ".join("".join(words).split())))
def test_a_line_is_read_as_typed_or_reported(text):
    playbook, findings = parse(f"goal: Help.\nexamples:\n- actions:\n  - user: {text}\n")
    if not findings and text[0] not in "'\"|>":
        assert playbook.examples[0].actions[0].user == text


@settings(derandomize=True, max_examples=100, deadline=None)
@given(st.text(st.characters(categories=["L", "N", "P", "S"]) | st.just(" "), min_size=1))
def test_quoted_text_is_always_read_as_typed(text):
    playbook, findings = parse(f"goal: {json.dumps(text, ensure_ascii=False)}\n")
    assert (playbook.goal, findings) == (text, [])


@settings(derandomize=True, max_examples=300, deadline=None)
@given(
    st.integers(0, len(RETURNS)), st.integers(0, 30), st.lists(WORDS | st.sampled_from("\n\t"), max_size=3)
)
def test_any_edit_gives_a_playbook_or_a_finding_inside_the_file(at, cut, words):
    text = RETURNS[:at] + "".join(words) + RETURNS[at + cut :]
    playbook, findings = parse(text)
    assert playbook or findings
    assert all(1 <= finding.line <= text.count("\n") + 1 for finding in findings)


@pytest.mark.parametrize(
    ("written", "key"),
    [
        ("operations:", "operations"),
        ("actions: {cancelOrder: {guards: {approve: }}}", "approve"),
        ("actions: {cancelOrder: {guards: {once_per: }}}", "once_per"),
        ("actions: {cancelOrder: {guards: }}", "guards"),
        ("actions: {cancelOrder: {guards: {confirm: ''}}}", "confirm"),
        ("actions: {cancelOrder: {guards: {require: ''}}}", "require"),
    ],
)
def test_a_restriction_with_no_value_is_an_error(tmp_path, written, key):
    tool = "tools/orders.yaml"
    assert_only(read(tmp_path, {tool: SHOP[tool] + written}), "error", tool, 3, f"`{key}` has no value")
