import pytest

from playcall.authoring.folder import read_agent
from tests.support.agents import write_files
from tests.support.model import call
from tests.support.talk import Talk

BASE = """
--- agent
name: shop
start: main
parameters: {customer: {trusted: true}}
--- flows/main
description: Starts.
"""
HANDLER = "--- tools/t\nfunction: {}\n--- playbooks/a\ngoal: A.\ntools: [t]\nhandlers:\n- "


@pytest.mark.parametrize(
    ("more", "expected"),
    [
        ("routes: [{page: paay}, {page: pay}]\npages: {pay: {}}", "Did you mean `pay`?"),
        ("routes: [{intent: hello}]", "No intent is named `hello`"),
        ("routes: [{flow: a, playbook: b}]", "cannot be used together"),
        ("routes: [{webhook: a}]", "No webhook is named `a`"),
        ("--- agent\nname: shop\nstart: main\ntime_zone: Europe/Berln", "`Europe/Berlin`"),
        ("include: [a]", "No route group is named `a`"),
        ("routes: [{when: $session.params.a = = 1}]", "column 21"),
        ("routes: [{when: amount > 5}]", "`$session.params.amount`"),
        ("entry: {say: $sys.func.NOW( is it}", "no closing bracket"),
        ("entry: {set: {Customer: 1}}", "is trusted"),
        ("form: {customer: {ask: {say: Who}}}", "is trusted"),
        ("form: {a: {entity: colour, ask: {say: What}}}", "No entity is named `colour`"),
        ("--- intents/a\nphrases: ['to [Rome](city)']", "No parameter of `a` is named `city`"),
        ("--- entities/a\npatterns: ['(?<=a)b']", "not a regular expression"),
        ("--- webhooks/a\nurl: example.com", "not an http or https URL"),
        ("--- webhooks/a\nurl: {env: A}\nflexible: {set: {b: '$.['}}", "not a JSONPath"),
        ("--- playbooks/a\ngoal: A.\nhandlers: [{event: e, then: {flow: main}}]", "does not refer to `main`"),
        ("routes: [{when: $last-action.name = pay}]", "Only a playbook's handlers have it"),
        ("routes: [{when: $session.tier = gold}]", "`$session.params.tier`"),
        ("routes: [{when: $page.status = FINAL}]", "Choose from: params"),
        ("entry: {say: {cases: [{when: $playbook.input.a = 1}]}}", "never has a value in a flow"),
        (HANDLER + "{trigger: start, when: $page.params.status = FINAL}", "Only flows have it"),
        (HANDLER + "{trigger: before_model, when: $next-action.name = a}", "`trigger: before_action`"),
        (HANDLER + "{trigger: before_model, when: $last-action.outputs.a = 1}", "Did you mean `output`?"),
        (HANDLER + "{trigger: before_action, when: $next-action.output.a = 1}", "never has a value"),
        (HANDLER + "{event: e, then: {tool: {name: t}, parameters: {a: 1}}}", "under `tool: input:`"),
    ],
)
def test_errors(tmp_path, more, expected):
    (error,) = read_agent(write_files(tmp_path, BASE + more)).errors
    assert expected in str(error)


@pytest.mark.parametrize(
    ("more", "expected"),
    [
        ("pages: {lost: {}}", "No route leads to the page `lost`"),
        ("events: {sys.no-match: {say: What}}", "never raises `sys.no-match`"),
        ("routes: [{webhook: a}]\n--- webhooks/a\nurl: {env: A}", "may write again"),
        ("form: {a: {}}", "Nothing asks for `a`"),
        ("form: {a: {entity: sys.emial, ask: {say: What}}}", "Did you mean `sys.email`?"),
        ("form: {a: {default: b, ask: {say: What}}}", "its `default` is never used"),
        ("route_groups: {a: {}}", "No page includes the route group `a`"),
        ("entry: {say: You said $last-agent-utterance}", "never has a value in a flow"),
        ("entry: {set: {$flow.total: 1}, say: $flow.totl}", "Did you mean `total`?"),
        ("routes: [{when: $page.params.day.status = UPDATED}]", "never has a value in a flow"),
        ("routes: [{when: $request.knowledge = null}]", "Choose from: session-id"),
        ("routes: [{when: $session.params.a = '$session.params.b'}]", "is in quotes"),
    ],
)
def test_warnings(tmp_path, more, expected):
    (warning,) = read_agent(write_files(tmp_path, BASE + more)).findings
    assert expected in str(warning)
    assert "main.yaml:2" in str(warning)


def test_a_route_group_that_no_page_includes_draws_a_warning(tmp_path):
    group = "--- route_groups/common\nroutes: [{say: Hello}]"
    (warning,) = read_agent(write_files(tmp_path, BASE + group)).findings
    assert "No page includes the route group `common`" in str(warning)
    assert read_agent(write_files(tmp_path, f"{BASE}include: [common]\n{group}")).findings == ()


def test_a_route_group_that_a_flow_s_own_hides_draws_a_warning(tmp_path):
    more = "include: [common]\nroute_groups: {common: {}}\n--- route_groups/common\nroutes: [{say: Hello}]"
    (warning,) = read_agent(write_files(tmp_path, BASE + more)).findings
    assert (warning.file, "included in its place" in warning.mend) == ("route_groups/common.yaml", True)


async def test_the_references_that_check_accepts_have_values(tmp_path):
    common = "$session.params.a $flow.b $request.session-id $request.language $last-user-utterance"
    presets = "{a: A, $flow.b: B}"
    talk = Talk(
        tmp_path,
        f"""
        --- intents/go
        phrases: ['go [7](n)']
        parameters: {{n: sys.number}}
        --- flows/main
        routes:
          - intent: go
            set: {presets}
            say: {common} $intent.name $intent.params.N.resolved $page.params.status
            playbook: help
        --- tools/t
        function: {{}}
        --- playbooks/help
        goal: Use ${{TOOL:t}} for $n.
        handlers:
          - trigger: before_action
            set: {presets}
            say: {common} $playbook.name $playbook.input.n $next-action.name
        """,
        model=[call("t")],
        tools=[None],
    )
    assert not [
        found for found in read_agent(tmp_path).findings if "examples" not in found.mend + found.message
    ]
    assert await talk.say("go 7") == ["A B c en go 7 go 7 FINAL", "A B c en go 7 help 7 t"]
