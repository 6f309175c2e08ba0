import pytest

from playcall.authoring.folder import read_agent
from tests.flows.talk import write_agent

BASE = """
--- agent
name: shop
start: main
parameters: {customer: {trusted: true}}
--- flows/main
description: Starts.
"""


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
    ],
)
def test_errors(tmp_path, more, expected):
    (error,) = read_agent(write_agent(tmp_path, BASE + more)).errors
    assert expected in str(error)


@pytest.mark.parametrize(
    ("more", "expected"),
    [
        ("pages: {lost: {}}", "No route leads to the page `lost`"),
        ("events: {sys.no-match: {say: What}}", "never raises `sys.no-match`"),
        ("routes: [{webhook: a}]\n--- webhooks/a\nurl: {env: A}", "may write again"),
        ("form: {a: {}}", "Nothing asks for `a`"),
        ("form: {a: {entity: sys.emial, ask: {say: What}}}", "Did you mean `sys.email`?"),
    ],
)
def test_warnings(tmp_path, more, expected):
    (warning,) = read_agent(write_agent(tmp_path, BASE + more)).findings
    assert expected in str(warning)
    assert "main.yaml:2" in str(warning)


def test_a_route_group_that_no_page_includes_draws_a_warning(tmp_path):
    group = "--- route_groups/common\nroutes: [{say: Hello}]"
    (warning,) = read_agent(write_agent(tmp_path, BASE + group)).findings
    assert "No page includes the route group `common`" in str(warning)
    assert read_agent(write_agent(tmp_path, f"{BASE}include: [common]\n{group}")).findings == ()
