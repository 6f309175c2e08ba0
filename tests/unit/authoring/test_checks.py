"""What `check` says about a folder whose files can all be read."""

import json

import pytest

from playcall.authoring.checks.context import CheckContext
from playcall.authoring.checks.examples import check_examples
from playcall.playbooks.definitions.example import Example
from tests.unit.authoring.folders import (
    EXAMPLE,
    REFUND,
    RETURNS,
    SHOP,
    assert_only,
    read,
    with_example,
    with_steps,
)

AGENT = SHOP["agent.yaml"]
CALLER, CALLED = "playbooks/returns.yaml", "playbooks/refund.yaml"


@pytest.mark.parametrize(
    ("step", "severity", "words"),
    [
        ("Use ${TOOL: order}.", "error", "Did you mean `orders`?"),
        ("Use ${TOOL: refund}.", "error", "Did you mean `${PLAYBOOK: refund}`?"),
        ("Use ${TOOL: getOrder}.", "error", "Refer to its tool: `${TOOL: orders}`"),
        ("Use ${FLOW: billing}.", "error", "No flow is named `billing`"),
        ("Use $TOOL{orders}.", "error", "Write `${TOOL: orders}`"),
        ("Use {TOOL: orders}.", "warning", "Write `${TOOL: orders}`"),
        ("Use ${TOOL orders}.", "error", "Write `${TOOL: orders}`"),
        ("Use $(PLAYBOOK: refund).", "error", "Write `${PLAYBOOK: refund}`"),
        ("Use ${PLAYBOOK: refund now.", "error", "Write `${PLAYBOOK: refund}`"),
        ("Use ${PLAYBOK: refund}.", "error", "Did you mean `${PLAYBOOK: refund}`?"),
        ("Repeat $order_di.", "warning", "Did you mean `order_id`?"),
        ("Greet $session.params.customer.", "warning", "No parameter is named `customer`"),
        ("Greet ${customer}.", "warning", "No parameter is named `customer`"),
        ("Start over with ${PLAYBOOK: returns}.", "warning", "returns → returns"),
    ],
)
def test_mistakes_in_steps(tmp_path, step, severity, words):
    assert_only(read(tmp_path, with_steps(step)), severity, CALLER, 5, words)


def test_money_and_declared_names_are_not_mistakes(tmp_path):
    assert (
        read(tmp_path, with_steps("Say $amount, $5, US$ten or $USD 4, by ${agent: refund}.")).findings == ()
    )


def test_a_loop_is_reported_where_it_closes(tmp_path):
    report = read(tmp_path, {CALLED: "steps: 'Use ${PLAYBOOK: returns}'\n" + REFUND})
    assert_only(report, "warning", CALLED, 1, "returns → refund → returns")


def test_only_the_start_playbook_and_routines_jump_to_routines(tmp_path):
    survey = {"playbooks/survey.yaml": "type: routine\n" + REFUND}
    jump = "steps: 'Use ${PLAYBOOK: survey}'\n"
    assert read(tmp_path, survey | with_steps("Use ${PLAYBOOK: survey}.")).findings == ()
    assert read(tmp_path, survey | {CALLED: f"{jump}type: routine\n{REFUND}"}).findings == ()
    assert_only(read(tmp_path, survey | {CALLED: jump + REFUND}), "error", CALLED, 1, "cannot jump")


FAULTS = {
    "start": (
        {"agent.yaml": "name: a\nstart: return\n"},
        "error",
        "agent.yaml",
        2,
        "Did you mean `returns`?",
    ),
    "start as a list": ({"agent.yaml": "name: a\nstart: [returns]\n"}, "error", "agent.yaml", 2, "as a list"),
    "decimal comma": ({"agent.yaml": AGENT + "model:\n  temperature: 0,5"}, "error", "agent.yaml", 4, "0.5"),
    "format": ({"agent.yaml": AGENT + "format: 2\n"}, "error", "agent.yaml", 3, "Write 1"),
    "unused tool": (
        {"tools/old.yaml": SHOP["tools/orders.yaml"]},
        "warning",
        "tools/old.yaml",
        1,
        "Nothing uses",
    ),
    "unreachable": ({"playbooks/old.yaml": REFUND}, "warning", "playbooks/old.yaml", 1, "No conversation"),
    "listed tool": ({CALLED: REFUND + "tools:\n  - order\n"}, "error", CALLED, 12, "Did you mean `orders`?"),
    "type": ({CALLED: REFUND.replace("string", "strng")}, "error", CALLED, 3, "Did you mean `string`?"),
    "reserved output": ({CALLED: REFUND.replace("amount", "state")}, "error", CALLED, 5, "`finish`"),
    "reserved input": ({CALLED: REFUND.replace("order_id", "summary")}, "error", CALLED, 3, "Rename"),
    "trusted output": (
        {"agent.yaml": AGENT + "parameters: {amount: {type: number, trusted: true}}"},
        *("error", CALLED, 5, "trusted"),
    ),
    "two types": (
        {"agent.yaml": AGENT + "parameters: {order_id: integer}"},
        "warning",
        CALLED,
        3,
        "one type",
    ),
    "default": (
        {"agent.yaml": AGENT + "parameters:\n  tier:\n    enum: [gold]\n    default: tin\n"},
        *("error", "agent.yaml", 6, "does not fit"),
    ),
    "untrusted binding": (
        {"tools/orders.yaml": SHOP["tools/orders.yaml"] + "bind: {lines: customer}\n"},
        *("error", "tools/orders.yaml", 3, "trusted: true"),
    ),
    "mention in instructions": (
        {"agent.yaml": AGENT + "instructions: Mind $teir.\nparameters: {tier: string}"},
        *("warning", "agent.yaml", 3, "Did you mean `tier`?"),
    ),
    "message in another language": (
        {"agent.yaml": AGENT + "messages:\n  goodbye:\n    no: Ha det"},
        *("warning", "agent.yaml", 5, "does not list the language `no`"),
    ),
    "one name for two promises": (
        {CALLED: REFUND + "waits: {paid: {deadline: 1d}}\nfollow_ups: {paid: {after: 1d}}"},
        *("error", CALLED, 12, "both"),
    ),
    "no examples": ({CALLED: "goal: Pay.\n"}, "warning", CALLED, 1, "no examples"),
    "only unused examples": (
        {CALLED: REFUND + "    selection: never\n"},
        "warning",
        CALLED,
        6,
        "no examples",
    ),
    "no failure": ({CALLER: RETURNS.replace("404 Not found", "{days: 1}")}, "warning", CALLER, 5, "failing"),
    "language without examples": (
        {"agent.yaml": AGENT + "languages: [de-CH]", CALLED: REFUND + "    language: any\n"},
        *("warning", CALLER, 5, "no example in `de-CH`"),
    ),
    "language tag": (
        {"agent.yaml": AGENT + "language: English\n"},
        *("error", "agent.yaml", 3, "not a language tag"),
    ),
}


@pytest.mark.parametrize("case", FAULTS)
def test_mistakes_in_definitions(tmp_path, case):
    changes, *expected = FAULTS[case]
    assert_only(read(tmp_path, changes), *expected)


def test_a_playbook_whose_name_no_function_can_have(tmp_path):
    changes = {CALLED: None, "playbooks/pay back.yaml": REFUND, CALLER: RETURNS.replace("refund", "pay back")}
    assert_only(read(tmp_path, changes), "warning", "playbooks/pay back.yaml", 1, "function's name")


@pytest.mark.parametrize(
    ("action", "words"),
    [
        ("tool: {name: order}", "Did you mean `orders`?"),
        ("tool: {name: orders}", "must name its `action`"),
        ("tool: {name: orders, action: get_order}", "Did you mean `getOrder`?"),
        ("tool: {name: orders, action: getOrder}", "leaves `id` out"),
        ("tool: {name: orders, action: getOrder, input: {Id: a}}", "Did you mean `id`?"),
        ("tool: {name: orders, action: getOrder, input: {id: a, lines: all}}", "`lines` does not fit"),
        (
            "tool: {name: orders, action: getOrder, input: {id: a}, output: {days: many}}",
            "`days` does not fit",
        ),
        ("tool: {name: orders, action: getOrder, input: {id: a}, output: {itme: a}}", "Did you mean `item`?"),
        ("playbook: {name: refunds}", "Did you mean `refund`?"),
        ("playbook: {name: returns}", "does not offer"),
        ("playbook: {name: refund}", "leaves `order_id` out"),
        ("playbook: {name: refund, inputs: {order_id: a}, outputs: {amount: all}}", "`amount` does not fit"),
        ("wait: parcel", "nothing named `parcel` to wait for"),
        ("flow: {name: billing}", "does not exist"),
    ],
)
def test_a_stale_example_draws_a_warning(tmp_path, action, words):
    assert_only(read(tmp_path, {EXAMPLE: f"actions:\n- user: Hi\n- {action}"}), "warning", EXAMPLE, 3, words)


@pytest.mark.parametrize(
    ("settings", "severity", "words"),
    [
        ("match: dented", "error", "user:dented"),
        ("match: 'user:[a'", "error", "regular expression"),
        ("match: user:a\nselection: always", "warning", "no effect"),
        ("language: fr", "warning", "does not list"),
        ("inputs: {id: a}", "warning", "not part of the inputs of `returns`"),
        ("output_summary: Done.", "warning", "state: OK"),
    ],
)
def test_mistakes_in_an_example_s_settings(tmp_path, settings, severity, words):
    assert_only(
        read(tmp_path, {EXAMPLE: f"actions: [{{user: Hi}}]\n{settings}"}), severity, EXAMPLE, 2, words
    )


def test_an_example_that_ends_well_gives_the_required_outputs(tmp_path):
    report = read(tmp_path, {CALLED: REFUND.replace("    outputs: {amount: 5}\n", "")})
    assert_only(report, "warning", CALLED, 7, "leaves `amount` out")


def test_an_example_that_is_never_used_is_not_held_against_anything(tmp_path):
    assert read(tmp_path, with_example("selection: never\nactions: [{tool: {name: gone}}]")).findings == ()


@pytest.mark.parametrize(
    ("fallback", "reply", "words"),
    [
        ({}, "See https://shop.example/returns.", None),
        ({}, "See [this page](https://shop.example/returns)", None),
        ({"fallback": "Sorry."}, "You have 30 days.", None),
        ({}, "See https://shop.example/return.", "no tool output"),
        ({"fallback": "Sorry."}, "See https://shop.example/returns.", "`fallback`"),
    ],
)
def test_addresses_that_a_reply_quotes_after_a_search(tmp_path, fallback, reply, words):
    release = read(tmp_path).release
    search = release.actions["orders"]["getOrder"].model_copy(
        update={"search": True, "parameters": {}, "result": {}}
    )
    output = {"answer": "30 days", "snippets": [{"uri": "https://shop.example/returns"}]}
    use = {"name": "orders", "input": {"query": "returns"} | fallback, "output": output}
    example = Example.model_validate({"actions": [{"tool": use}, {"agent": reply}]})
    playbooks = {"returns": release.playbooks["returns"].model_copy(update={"examples": [example]})}
    release = release.model_copy(update={"playbooks": playbooks, "actions": {"orders": {"getOrder": search}}})
    messages = [problem.message for problem in check_examples(CheckContext(release))]
    assert [words in message for message in messages] == ([True] if words else [])


def budget(tokens):
    return {"agent.yaml": f"{AGENT}model: {{token_budget: {tokens}}}\n"}


def test_a_long_tool_output_that_crowds_others_out(tmp_path):
    use = {"name": "orders", "action": "getOrder", "input": {"id": "a"}, "output": {"item": "kettle " * 1200}}
    example = {EXAMPLE: json.dumps({"actions": [{"tool": use}]})}
    assert read(tmp_path, example).findings == ()
    assert_only(read(tmp_path, example | budget(3500)), "warning", EXAMPLE, 1, "crowds out")
    assert_only(read(tmp_path, example | budget(2000)), "warning", EXAMPLE, 1, "never fits")


@pytest.mark.parametrize(("selection", "words"), [("always", "never reach"), ("dynamic", "will be dropped")])
def test_many_examples_and_a_small_budget(tmp_path, selection, words):
    example = f"  - {{selection: {selection}, actions: [{{user: {'word ' * 150}}}]}}\n"
    assert_only(read(tmp_path, {CALLER: RETURNS + example * 200} | budget(1200)), "warning", CALLER, 5, words)


def test_instructions_that_exceed_the_budget(tmp_path):
    report = read(tmp_path, with_steps("word " * 1000) | budget(1000))
    assert_only(report, "warning", CALLER, 1, "Instructions and functions alone")
