"""What `check` says of queues and webhooks."""

import pytest

from tests.unit.authoring.folders import REFUND, SHOP, assert_only, read

FILE = "queues/billing.yaml"


@pytest.mark.parametrize(
    ("text", "severity", "words"),
    [
        ("routes: [{playbooks: refnd}]", "error", "Did you mean `refund`?"),
        ("routes: [{when: 'amount >'}]", "error", "ends too early"),
        ("routes: [{when: 'zzz = 1'}]", "warning", "No parameter is declared as `zzz`"),
        ("routes: [{when: '$session.params.amount > 5'}]", "warning", "Write `amount` alone"),
        ("routes: [{when: 'amount = \"$session.params.a\"'}]", "warning", "is in quotes"),
        ("routes: [{when: '$last-action.name = null'}]", "error", "cannot read"),
        ("routes: [{when: '$flow.x = 1'}]", "error", "cannot read"),
        ("routes: [{when: '$sys.func.RAND() > 0.5'}]", "error", "cannot call"),
        ("sla: [{after: 5m, overflow: defalt}]", "error", "Did you mean `default`?"),
        ("sla: [{after: 5m, overflow: billing}]", "error", "in a circle"),
        ("sla: [{after: 5m}, {after: 1m}]", "error", "must be longer"),
        ("hours: {weekdays: 09:00-17:00}", "error", "names no days"),
        ("hours: {mon: 9-5}", "error", "no span of time"),
        ("hours: {mon-tue: 09:00-17:00, tue-wed: 10:00-11:00}", "error", "hours of Tuesday"),
        ("time_zone: Europe/Berln", "error", "Did you mean `Europe/Berlin`?"),
        ("when_closed: default", "warning", "never closes"),
    ],
)
def test_a_mistake_in_a_queue_is_named(tmp_path, text, severity, words):
    assert_only(read(tmp_path, {FILE: text}), severity, FILE, 1, words)


def test_a_route_may_read_what_a_handler_sets_or_the_client_sends(tmp_path):
    handler = {"playbooks/refund.yaml": REFUND + "handlers: [{trigger: start, set: {tier: gold}}]"}
    route = "routes: [{when: 'tier != null AND $session.params.tier != $session.params.channel'}]"
    assert read(tmp_path, handler | {FILE: route}).findings == ()
    typo = route.replace("params.tier", "params.teir")
    assert_only(read(tmp_path, handler | {FILE: typo}), "warning", FILE, 1, "Did you mean `tier`?")


def test_a_queue_as_people_write_it(tmp_path):
    text = "hours:\n  Mon - Fri: 9:00 - 17:30\n  sat, sun: closed\nholidays: [2027-12-25]\nroutes:\n- languages: no\n"
    report = read(tmp_path, {FILE: text})
    assert report.findings == ()
    assert report.release.queues["billing"].routes[0].languages == ["no"]


@pytest.mark.parametrize(
    ("hook", "words"),
    [
        ("{url: desk.example, secret: {env: S}}", "must start with https://"),
        ("{url: 'https://desk.example', secret: {env: S}, events: [ticket.open]}", "is no event"),
        ("{url: 'https://a:hunter2@desk.example', secret: {env: S}}", "never written in a file"),
        ("{url: 'https://desk.example', secret: whsec_hunter2}", "env"),
    ],
)
def test_a_mistake_in_a_webhook_is_named_without_its_secret(tmp_path, hook, words):
    (error,) = read(tmp_path, {"agent.yaml": f"{SHOP['agent.yaml']}\nnotify: [{hook}]\n"}).errors
    assert words in str(error)
    assert "hunter2" not in str(error)
