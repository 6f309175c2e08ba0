"""`check` refuses a guard that names what it can never see, and accepts all that it can."""

import json

import pytest

from playcall.authoring.checks.arguments import Arguments
from playcall.core.session import Session
from playcall.playbooks.guards import use_of
from playcall.playbooks.moves import UseTool
from tests.support.talk import Talk
from tests.unit.authoring.folders import SHOP, read

CODE = """\
from pydantic import BaseModel

class Line(BaseModel):
    sku: str

def pay(amount: int, first: Line, lines: list[Line], notes: dict[str, str]) -> None: ...
def reset() -> None: ...
"""
HOOK = "url: http://127.0.0.1:9000\n"
KINDS = {
    "python": ("tools/a.yaml", "python: a.py\nactions: {pay: {guards: GUARDS}}"),
    "bare python": ("tools/a.yaml", "python: a.py\nactions: {reset: {guards: GUARDS}}"),
    "openapi": ("tools/orders.yaml", SHOP["tools/orders.yaml"] + "actions: {cancelOrder: {guards: GUARDS}}"),
    "function": ("tools/a.yaml", "function: {input: {properties: {a.b: {type: string}}}}\nguards: GUARDS"),
    "bare function": ("tools/a.yaml", "function: {}\nguards: GUARDS"),
    "webhook": ("webhooks/a.yaml", HOOK + "guards: GUARDS"),
    "flexible": ("webhooks/a.yaml", HOOK + "flexible: {body: {amount: $session.params.a}}\nguards: GUARDS"),
}


def check(folder, kind, guards):
    file, text = KINDS[kind]
    agent = SHOP["agent.yaml"] + "parameters: {limit: {type: number, trusted: true}}"
    return read(
        folder, {"agent.yaml": agent, "tools/a.py": CODE, file: text.replace("GUARDS", json.dumps(guards))}
    )


def assert_refused(folder, kind, guards, words):
    (error,) = check(folder, kind, guards).errors
    assert error.file == KINDS[kind][0]
    assert words in str(error)
    assert error.mend


@pytest.mark.parametrize("kind", KINDS)
def test_no_kind_of_tool_has_a_guard_that_sees_the_last_action(tmp_path, kind):
    condition = '$last-action.output.status = "pending"'
    for guards in {"require": condition}, {"approve": {"when": condition}}:
        assert_refused(tmp_path, kind, guards, "A guard can never see `$last-action.output.status`.")


@pytest.mark.parametrize(
    ("kind", "condition", "words"),
    [
        ("python", "$next-action.input.amount < 5", "never see"),
        ("python", "$flow.a = 1", "never see"),
        ("python", "amount < 5 OR NOT $page.params.a = 1", "never see"),
        ("python", '$request.language = "en"', "never see"),
        ("python", '$last-user-utterance : "yes"', "never see"),
        ("python", "amount < $session.limit", "`$session.params.NAME`"),
        ("python", '$sys.func.IF("$playbook.input.a = 1", true, false)', "never see"),
        ("python", "amount < $session.params.Limit", "which a customer could set"),
        ("python", 'first.sku = "$session.params.limit"', "is in quotes"),
        ("python", '"amount < 5"', "never true or false"),
        ("python", "$sys.func.IS_PAST_DATE(notes.day)", "no clock"),
        ("python", "notes.day < $sys.func.NOW()", "no clock"),
        ("python", "$sys.func.RAND() < 0.1", "same number"),
        ("python", "first.sku = kettle", "put it in quotes"),
        ("python", 'first.sky = "a"', "Choose from: sku."),
        ("python", 'lines[0].sky = "a"', "Choose from: sku."),
        ("python", 'lines.sku = "a"', "`lines` is a list"),
        ("python", "amount.value < 5", "`amount` has no parts"),
        ("bare python", "amount < 5", "has no argument `amount`"),
        ("bare function", "amount < 5", "has no argument `amount`"),
        ("webhook", "amount < 5", "flexible webhook's `body`"),
        ("webhook", "sessionInfo.parameters.amount < 5", "has no argument"),
        ("flexible", "amount < 5", "Did you mean `body.amount`?"),
        ("flexible", "body.amont < 5", "Did you mean `amount`?"),
    ],
)
def test_a_condition_that_can_never_be_decided(tmp_path, kind, condition, words):
    assert_refused(tmp_path, kind, {"require": condition}, words)


@pytest.mark.parametrize(
    ("kind", "guards", "words"),
    [
        ("python", {"grounded": ["lines.sku"]}, "`lines` is a list"),
        ("python", {"once_per": ["first.id"]}, "has no argument `first.id`"),
        ("flexible", {"once_per": ["amount"]}, "Did you mean `body.amount`?"),
        ("bare python", {"confirm": "Pay {amount}?"}, "It takes no arguments"),
        ("python", {"confirm": "Pay $session.params.limit?"}, "as it is written"),
        ("python", {"confirm": True}, "Write the question"),
    ],
)
def test_other_guards_that_name_nothing(tmp_path, kind, guards, words):
    assert_refused(tmp_path, kind, guards, words)


PAYMENT = {"amount": 5, "first": {"sku": "a"}, "lines": [{"sku": "b"}], "notes": {"day": "2027-01-01"}}


@pytest.mark.parametrize(
    ("kind", "guards", "arguments"),
    [
        ("python", {"require": 'amount <= $session.params.limit AND lines[0].sku != "$5"'}, PAYMENT),
        ("python", {"require": '$sys.func.IS_DATE(notes.day) AND $session.params : "limit"'}, PAYMENT),
        ("python", {"once_per": ["first.sku", "lines"], "confirm": "Pay ${amount}?"}, PAYMENT),
        ("function", {"once_per": ["a.b"]}, {"a.b": "c"}),
        (
            "flexible",
            {"require": 'body.amount.units < 5 AND path = ""'},
            {"path": "", "body": {"amount": {"units": 1}}},
        ),
    ],
)
def test_what_check_accepts_lets_a_call_through(tmp_path, kind, guards, arguments):
    report = check(tmp_path, kind, guards)
    assert report.errors == []
    release = report.release
    action = next(iter(release.actions["webhooks/a" if kind == "flexible" else "a"].values()))
    session = Session(
        conversation="c", release="r", language="en", parameters={"limit": 5}, trusted=("limit",)
    )
    assert isinstance(use_of(release, action, arguments, session), UseTool)


def paths_in(value):
    for key, item in value.items() if isinstance(value, dict) else ():
        yield (key,)
        yield from ((key, *rest) for rest in paths_in(item))


async def test_a_guard_can_name_every_part_of_a_standard_webhook_s_request(tmp_path):
    agent = f"""
--- webhooks/a
{HOOK}guards: {{require: fulfillmentInfo.tag = "pay"}}
--- intents/pay
phrases: [pay]
--- flows/main
routes: [{{intent: pay, webhook: a, tag: pay}}]
events: {{paid: {{webhook: a, tag: pay}}}}
"""
    talk = Talk(tmp_path, agent, tools=[{}, {}])
    await talk.say("pay", parameters={"payload": {"a": 1}})
    await talk.say(event="paid")
    arguments = Arguments(talk.release, talk.release.action("webhooks/a", ""))
    paths = {path for call in talk.calls for path in paths_in(call.arguments)}
    assert {("intentInfo", "displayName"), ("triggerEvent",), ("payload", "a")} <= paths
    assert [problem for path in paths for problem in arguments.check_path((), "", path)] == []
