"""Whatever an author writes reaches the release, or `check` says why it does not."""

import copy
import json
import random

import pytest
import yaml

from playcall.authoring import editing
from playcall.authoring.schemas import MODELS, adapter
from playcall.authoring.validation import read_value, validate
from playcall.authoring.yaml_reader import YamlDocument
from playcall.playbooks.tree import value_at
from playcall.simulation.scenarios.cases import read_cases
from tests.unit.authoring.folders import OPENAPI, REFUND, SHOP, assert_only, read, with_steps

TOOL, CALLED = "tools/extra.yaml", "playbooks/refund.yaml"
CODE = {"tools/extra.py": "def pay(amount: int) -> dict:\n    return {}\n"}
USED = CODE | with_steps("Use ${TOOL: extra}.")
PYTHON = "python: extra.py\n"
API = "openapi: ../orders.openapi.yaml\nbase_url: http://127.0.0.1:9000\n"


@pytest.mark.parametrize(
    ("tool", "line", "words"),
    [
        (PYTHON + "read_only: true", 2, "beside `python`.\n    Move it under `actions: NAME:`."),
        (PYTHON + "guards: {approve: true}", 2, "Move it under `actions: NAME:`."),
        (PYTHON + "require: amount < 5", 2, "Move it under `actions: NAME: guards:`."),
        (PYTHON + "bind: {amount: limit}", 2, "Delete it: only `openapi` takes it."),
        (PYTHON + "base_url: http://127.0.0.1", 2, "only `openapi` or `documents` or `web_search` takes it"),
        (PYTHON + "operations: [pay]", 2, "only `openapi` takes it"),
        (PYTHON + "read_only:", 2, "Move it under `actions: NAME:`."),
        (PYTHON + "paths: [lib]", 2, "`paths` is not a known key"),
        (PYTHON + "actions: {pay: {confirm: Sure}}", 2, "Move it under `actions: pay: guards:`."),
        (PYTHON + "actions: {pay: {fields: [id]}}", 2, "`fields` is not a known key"),
        (PYTHON + "actions: {pay: {data: [a.csv]}}", 2, "Move it to the top level of the file."),
        (PYTHON + "actions: {pai: {read_only: true}}", 2, "no action pai"),
        (PYTHON + "actions: {pay: {guards: {confirm: {}}}}", 2, "`confirm` has no value"),
        (PYTHON + "actions: {pay: {guards: {confirm: {en: A, EN: B}}}}", 2, "twice, first as `en`"),
        (API + "read_only: true", 3, "Move it under `actions: NAME:`."),
        (
            API + "auth: {bearer: {env: T}, header: X-Token}",
            3,
            "beside `bearer`.\n    Delete it: only `api_key`",
        ),
        (API + "auth: {bearer: {env: T}, headers: {A: b}}", 3, "Move it to the top level of the file."),
        (API + "headers: {A: {env: A, secret: a}}", 3, "Keep one of `env` and `secret`."),
        (API + "headers: {X-Shop: a, x-shop: b}", 3, "twice, first as `X-Shop`"),
        ("function: {}\nactions: {extra: {read_only: true}}", 2, "only `openapi` or `python` takes it"),
        ("function: {guards: {approve: true}}", 1, "Move it to the top level of the file."),
        ("web_search: gemini\nfilter: a", 2, "only `documents` takes it"),
    ],
)
def test_a_key_in_the_wrong_place_is_named_with_its_remedy(tmp_path, tool, line, words):
    assert_only(read(tmp_path, USED | {TOOL: tool}), "error", TOOL, line, words)


@pytest.mark.parametrize("text", ["null", "~"])
@pytest.mark.parametrize("file", [TOOL, "intents/a.yaml", "queues/a.yaml", "agent.yaml", CALLED])
def test_a_file_that_says_null_is_an_error(tmp_path, file, text):
    (error,) = read(tmp_path, {file: text}).errors
    assert (error.file, error.line) == (file, 1)


def test_a_webhook_is_not_lost_over_a_key_of_another_kind_of_auth(tmp_path):
    hook = "url: http://127.0.0.1:9000\nauth: {bearer: {env: T}, query: key}\n"
    assert_only(read(tmp_path, {"webhooks/a.yaml": hook}), "error", "webhooks/a.yaml", 2, "only `api_key`")


def test_a_scenario_is_not_lost(tmp_path):
    release = read(tmp_path, {"tests/a.yaml": "null", "tests/b.yaml": "turns: [{reply: Hi}]"}).release
    cases, findings = read_cases(tmp_path, release)
    assert cases == []
    assert [(each.file, each.severity) for each in findings] == [
        ("tests/a.yaml", "error"),
        ("tests/b.yaml", "error"),
    ]
    assert findings[1].mend == "Move it under `turns: expect:`."


def test_the_editor_offers_no_form_that_lacks_part_of_its_file():
    assert editing.file_of(CALLED, REFUND.encode()).value.goal == "Pay the money back."
    assert editing.file_of(CALLED, f"{REFUND}trigger: start\n".encode()).value is None


@pytest.mark.parametrize("user", ["a", "z"])
def test_a_tool_stays_a_tool_when_another_uses_its_file(tmp_path, user):
    files = CODE | {f"tools/{user}.yaml": PYTHON + "data: [extra.yaml]"}
    assert "extra" in read(tmp_path, files | {TOOL: "function: {}"}).release.tools
    (error,) = read(tmp_path, files | {TOOL: "function: {}\nidempotent: true"}).errors
    assert (error.file, error.line) == (TOOL, 2)


@pytest.mark.parametrize("data", ["documents: [a, b]", "python: '3.11'\nshop: a", "- a", "a: !tagged b"])
def test_a_data_file_is_no_tool(tmp_path, data):
    report = read(tmp_path, USED | {TOOL: PYTHON + "data: [a.yaml]", "tools/a.yaml": data})
    assert report.findings == ()
    assert list(report.release.tools) == ["extra", "orders"]


def test_a_tool_s_settings_inside_an_openapi_description(tmp_path):
    report = read(tmp_path, {TOOL: "actions: {cancelOrder: {guards: {approve: true}}}\n" + OPENAPI})
    assert_only(report, "error", TOOL, 1, "`actions` has no effect")


@pytest.mark.parametrize(
    ("code", "severity", "words"),
    [
        ("__all__ = ['pay', 'refnud']\ndef refund() -> None: ...", "error", "Did you mean `refund`?"),
        ("def pay() -> None: ...", "warning", "on line 1 and again on line 3"),
        ("import functools\n@functools.partial\ndef refund() -> None: ...", "warning", "`refund` in tools/"),
    ],
)
def test_a_python_function_that_becomes_no_action(tmp_path, code, severity, words):
    files = USED | {TOOL: PYTHON, "tools/extra.py": CODE["tools/extra.py"] + code}
    assert_only(read(tmp_path, files), severity, TOOL, 1, words)


def test_an_action_whose_function_name_is_taken(tmp_path):
    code = "def getOrder() -> None: ...\ndef orders_getOrder() -> None: ...\n"
    report = read(tmp_path, USED | {TOOL: PYTHON, "tools/extra.py": code})
    assert_only(report, "error", "playbooks/returns.yaml", 1, "not offered `getOrder` of `orders`")


@pytest.mark.parametrize(
    ("file", "content", "reported", "mend"),
    [
        ("billing.yaml", "hours: {mon: 09:00-17:00}", "billing.yaml", "Move it to queues/."),
        ("nlu/stop.yaml", "description: Stop\nphrases: [stop]", "nlu/stop.yaml", "Move it to intents/."),
        ("faq.yaml", "documents: faq", "faq.yaml", "Move it to tools/."),
        ("menu.yaml", "routes: []", "menu.yaml", "flows/ or route_groups/ or queues/"),
        ("queues.yaml", "billing: {priority: 1}", "queues.yaml", "a file of its own in queues/"),
        ("tools/a/b/c.yaml", API, "tools/a", "directly in tools/"),
        ("tests/a/b/c.yaml", "actions: []\nturns: [{}]", "tests/a/b/c.yaml", "Move it to tests/"),
    ],
)
def test_any_kind_of_misplaced_definition_is_reported(tmp_path, file, content, reported, mend):
    assert_only(read(tmp_path, {file: content}), "warning", reported, 1, mend)


def test_other_programs_yaml_is_left_alone(tmp_path):
    files = {
        "compose.yaml": "services: {}",
        "site/config.yml": "url: a\ntitle: b",
        "tests/a/b/c.yaml": "a: b",
    }
    assert read(tmp_path, files).findings == ()


def test_sensitive_items_are_not_taken_for_masked(tmp_path):
    agent = SHOP["agent.yaml"] + "parameters: {pins: {type: array, items: {sensitive: true}}}"
    assert_only(read(tmp_path, {"agent.yaml": agent}), "warning", "agent.yaml", 3, "`pins` is not masked")


SAMPLES = yaml.safe_load("""
agent:
  - name: shop
    start: a
    parameters: {tier: {type: array, items: {type: string}}}
    model: {temperature: 1}
    messages: {goodbye: {en: Bye}}
    notify: [{url: {env: U}, secret: {env: S}}]
tools:
  - {python: a.py, actions: {pay: {guards: {approve: {queue: a}, confirm: {en: Sure}}}}}
  - {openapi: a.yaml, base_url: {env: U}, auth: {bearer: {secret: s}}, actions: {pay: {read_only: true}}}
  - {openapi: a.yaml, auth: {api_key: {env: K}}, headers: {A: {env: A}, B: {secret: b}}}
  - {openapi: a.yaml, auth: {oauth: {token_url: {env: U}, client_id: a, client_secret: {env: S}}}}
  - {function: {input: {type: object}}, guards: {approve: true}}
  - {documents: faq}
  - {web_search: searxng, base_url: {env: U}}
webhooks:
  - {url: {env: U}, auth: {basic: {username: {env: U}, password: {env: P}}}, flexible: {method: GET}}
  - {url: {env: U}, auth: {google: {key: {env: K}}}}
playbooks:
  - goal: Help.
    inputs: {id: {type: string}}
    waits: {paid: {deadline: 5}}
    handlers: [{event: e, say: [{text: [Hi]}], then: {tool: {name: a}}}]
examples:
  - actions: [{user: Hi}, {tool: {name: a, input: {id: a}}}, {playbook: {name: a}}, {event: {name: a}}]
flows:
  - routes: [{tool: {name: a}, say: [{cases: [{say: [{text: [Hi]}]}]}]}]
    pages: {a: {form: {b: {ask: {tag: a}}}, events: {e: {page: a}}}}
route_groups: [{routes: [{intent: a}]}]
intents: [{parameters: {a: {entity: b}}, languages: {de: {phrases: [a]}}}]
entities: [{values: {a: [b]}, languages: {de: {values: [a]}}}]
queues: [{routes: [{priority: 1}], sla: [{after: 5}], closed_message: {en: Closed}}]
companions: [{tools: [{name: a}], guidance: [{name: a, steps: [b]}]}]
profiles: [{companion: a}]
channels: [{webhook: {env: U}, secret: {env: S}}]
tests:
  - tools: [{name: a}]
    turns: [{expect: {reply: {contains: a}, actions: [{finish: {state: OK}}, {tool: {name: a}}]}}]
""")
VALUES = [True, 7, "word", ["word"], {"env": "WORD"}, {"approve": True}]
CONVERTED = [(True, ""), (7, "1970-01-01T00:00:07Z")]
"""What `handoff: true` and `now: 7` are kept as."""


def mappings_in(value, at=()):
    if isinstance(value, dict):
        yield at, value
    if isinstance(value, dict | list):
        for key, item in value.items() if isinstance(value, dict) else enumerate(value):
            yield from mappings_in(item, (*at, key))


def keys_of(model):
    return {
        key for _, node in mappings_in(adapter(model).json_schema()) for key in node.get("properties", ())
    }


def holds(kept, written):
    """Allows for short forms, as `say: a` for `say: [{text: [a]}]`, and for a number that is read as text."""
    if isinstance(written, dict):
        kept = kept[0] if isinstance(kept, list) else kept
        return isinstance(kept, dict) and all(
            key in kept and holds(kept[key], written[key]) for key in written
        )
    if isinstance(written, list):
        return isinstance(kept, list) and len(kept) == len(written) and all(map(holds, kept, written))
    if isinstance(kept, dict | list):
        return any(holds(item, written) for item in (kept.values() if isinstance(kept, dict) else kept))
    return kept in (written, json.dumps(written)) or (written, kept) in CONVERTED


def read_sample(kind, value):
    document = YamlDocument("sample.yaml")
    document.parse(json.dumps(value).encode())
    definition = validate(document, MODELS[kind], read_value(document, MODELS[kind]))
    return definition, [each for each in document.findings if each.severity == "error"]


@pytest.mark.parametrize("kind", MODELS)
def test_any_known_key_in_any_place_is_kept_or_reported(kind):
    """Every key of this kind of file, and a sample of those of other kinds, goes into every mapping."""
    rng = random.Random(kind)
    own, every = sorted(keys_of(MODELS[kind])), sorted(set().union(*map(keys_of, MODELS.values())))
    for sample in SAMPLES[kind]:
        assert read_sample(kind, sample)[1] == []
        for at, _ in mappings_in(sample):
            for key in own + rng.sample(every, 10):
                planted = copy.deepcopy(sample)
                value_at(planted, at).setdefault(key, rng.choice(VALUES))
                definition, errors = read_sample(kind, planted)
                if not errors:
                    assert definition is not None, planted
                    kept = value_at(definition.model_dump(mode="json"), at)
                    assert holds(kept, value_at(planted, at)), planted
