"""Scenario files, examples as tests, and what is reported of them."""

from pathlib import Path
from textwrap import dedent
from xml.etree import ElementTree

import pytest
from starlette.responses import Response

import playcall.demo
from playcall.authoring.folder import build_release
from playcall.simulation.scenarios.cases import read_cases
from playcall.simulation.scenarios.coverage import coverage
from playcall.simulation.scenarios.examples import example_cases
from playcall.simulation.scenarios.suite import junit, pass_all, run_cases
from tests.support.engine import write_agent
from tests.support.model import Says, call, finish
from tests.support.stories import FLOWS, LOCATE, RETURN, journey

A_RETURN = """\
tools:
  - {name: orders, action: getOrder, output: {item: kettle}}
  - {name: orders, action: createRefund, input: {order_id: A-1}, output: {}}
turns:
  - user: I want to return A-1
    expect:
      actions:
        - playbook: returns
        - tool: {name: orders, action: getOrder, input: {id: A-1}}
      reply: shall i REFUND
      playbook: returns
  - user: yes
    expect:
      actions:
        - tool: {name: orders, action: createRefund}
        - finish: {state: OK, name: refund, outputs: {amount: 30}}
      reply: {equals: [Refunded., Anything else?]}
      state: PENDING
"""


@pytest.fixture
def play(engine, runner):
    async def play(text, *answers, changes=None, repeat=1):
        folder = write_agent(engine.folder / "agent", (changes or {}) | {"tests/it.yaml": dedent(text)})
        cases, findings = read_cases(folder, build_release(folder))
        assert findings == []
        engine.model.answers(*answers)
        (result,) = await run_cases(cases, runner, "openai:scripted", repeat=repeat, at_once=1)
        assert engine.shop.reads == engine.shop.refunds == []
        return result

    return play


def failures(result):
    return [line.partition("it.yaml:")[2] for line in result.attempts[0].failures]


async def test_a_scenario_passes_on_mocks_and_shows_what_it_covered(engine, play):
    steps = "- Greet.\n- Use ${TOOL: orders}.\n  - Or else,\n    ${PLAYBOOK: returns}."
    result = await play(A_RETURN, *RETURN, changes={"playbooks/steering.yaml": {"steps": steps}})
    assert (result.passes, engine.model.asked[2].result) == (1, {"item": "kettle"})
    found = coverage(result.case.release, result.attempts)
    assert [str(share) for share in (found.playbooks, found.tools, found.steps)] == [
        "3 of 3",
        "2 of 2",
        "3 of 4",
    ]
    assert (found.steps.missed, found.unmeasured_steps) == (["steering: Use ${TOOL: orders}."], 1)


async def test_failures_name_their_lines(play):
    early = await play(A_RETURN, RETURN[0], call("createRefund", order_id="A-1"), "Done.")
    assert failures(early) == [
        '9: turn 1: Expected tool orders.getOrder {"id":"A-1"}, which did not happen.',
        """7: turn 1: A write that the turn's actions do not list: tool orders.createRefund {"order_id":"A-1"}.""",
        '10: turn 1: Expected the reply to contain "shall i REFUND".',
    ]
    assert coverage(early.case.release, early.attempts).tools.covered == []
    unmocked = await play(A_RETURN, call("createRefund", order_id="B-2"))
    assert "No mock under `tools` fits this call" in failures(unmocked)[0]


@pytest.mark.parametrize(
    ("expect", "message"),
    [
        ("{actions: [tool: orders, playbook: returns]}", "Expected playbook returns, which came too early."),
        ("{actions: [playbook: returns], exactly: true}", "Unexpected action: tool orders.getOrder"),
        ("{never: [tool: orders]}", "This must never happen here"),
        ("{reply: {lacks: refund}}", 'Expected the reply to lack "refund".'),
        ("{reply: {matches: ^refund}}", "Expected the reply to match ^refund."),
        ("{reply: {equals: []}}", "Expected the reply to be []."),
        ("{state: ESCALATED}", "Expected the state to be ESCALATED, but it is PENDING."),
        ("{playbook: steering}", "but it is returns."),
        ("{parameters: {tier: null, vip: 1}}", "Expected vip to be 1, but it is true."),
    ],
)
async def test_each_expectation_can_fail(play, expect, message):
    text = f"tools: [orders]\nturns:\n  - {{user: hi, parameters: {{vip: true}}, expect: {expect}}}"
    (failure,) = failures(await play(text, *RETURN))
    assert message in failure


async def test_events_passing_time_and_actions_of_the_whole_scenario(play):
    text = """
        start: returns
        tools: [orders]
        actions: [wait: parcel, tool: {name: orders, action: createRefund}]
        turns:
          - user: a return
          - {after: 13d, expect: {reply: {equals: []}}}
          - {event: {name: parcel}, expect: {actions: [schedule: check_in]}}
          - {after: 2d, expect: {reply: All well?}}
    """
    start, end = (call("wait_for_parcel"), "Post it."), (call("schedule_check_in"), "Refunded.", "All well?")
    assert (
        failures(await play(text, *start, call("createRefund", order_id="A-1"), *end, changes=journey()))
        == []
    )
    missed = await play(text, *start, *end, changes=journey())
    assert failures(missed) == ["4: Expected tool orders.createRefund, which did not happen."]


async def test_client_tools_mocked_playbooks_errors_and_unknown_outcomes(engine, play):
    text = """
        tools:
          - {name: locate, error: denied}
          - {name: locate, output: Oslo}
          - {name: orders, unknown: true}
        playbooks: [{name: returns, summary: Taken back.}]
        turns:
          - user: hi
            expect: {actions: [tool: orders], state: ESCALATED}
    """
    answers = (call("locate"), call("locate"), call("run_returns"), call("createRefund", order_id="A-1"))
    assert failures(await play(text, *answers, changes=LOCATE)) == []
    assert "denied" in engine.model.asked[1].last
    assert [asked.result for asked in engine.model.asked[2:]] == [
        "Oslo",
        {"state": "OK", "summary": "Taken back."},
    ]


async def test_guards_hold_in_a_scenario(engine, play):
    guards = {"grounded": ["order_id"], "once_per": ["order_id"]}
    changes = {"tools/orders.yaml": {"actions": {"createRefund": {"guards": guards}}}}
    text = """
        tools: [orders]
        turns:
          - {user: refund A-1, expect: {actions: [tool: {name: orders, input: {order_id: A-1}}]}}
          - {user: again, expect: {never: [tool: orders]}}
    """
    guess, real = (call("createRefund", order_id=order) for order in ("Z-9", "A-1"))
    assert failures(await play(text, guess, real, "Done.", real, "No.", changes=changes)) == []
    assert "only once" in engine.model.asked[-1].last


async def test_flows_at_a_given_time(play):
    text = """
        now: 2031-05-06 07:08
        turns:
          - user: my parcel is damaged
            expect: {intent: claim, flow: claim, page: START_PAGE, reply: [I am a bot, "2031"]}
          - {user: twenty, expect: {parameters: {amount: 20}, playbook: steering}}
    """
    assert failures(await play(text, call("run_claim"), "More?", changes=FLOWS)) == []


async def test_repeats_give_pass_k_and_junit(play):
    text = "turns: [{user: hi, expect: {reply: good}}]"
    flaky = await play(text, "good", "<bad>\x1b", "good", "good", repeat=4)
    assert [pass_all([flaky], k) for k in (1, 2, 4)] == [0.75, 0.5, 0]
    broken, passed = await play(text, Response(status_code=401)), await play(text, "good")
    suite = ElementTree.fromstring(junit("shop", [flaky, broken, passed]))[0]
    assert [suite.get(key) for key in ("tests", "failures", "errors")] == ["3", "1", "1"]
    assert "3 of 4 runs passed." in suite[0][0].text
    assert "bot: <bad>" in suite[0][0].text


@pytest.mark.parametrize(
    ("text", "line", "message"),
    [
        ("turns:\n  - user: hi\n    expct: {}", 3, "`expct` is not a known key"),
        ("turns:\n  - user: order #12", 2, "for a comment"),
        ("turns:\n  - expect:\n      never:\n        - tool: order", 4, "There is no tool `order`."),
        ("tools:\n  - {name: orders, input: {oder_id: 1}}\nturns: [user: hi]", 2, "no argument `oder_id`"),
        ("turns:\n  - expect:\n      reply: {matches: (}", 3, "not a regular expression"),
        ("turns:\n  - {user: hi, after: 1d}", 2, "only one of"),
        ("turns: []", 1, "at least 1"),
        ("", 1, "empty"),
    ],
)
def test_mistakes_are_reported_with_their_line(tmp_path, text, line, message):
    folder = write_agent(tmp_path, {"tests/more/it.yaml": text})
    cases, (finding,) = read_cases(folder, build_release(folder))
    assert (cases, finding.file, finding.line) == ([], "tests/more/it.yaml", line)
    assert message in finding.message


async def test_an_example_is_tested_without_itself_in_the_prompt(engine, runner):
    actions = [
        {
            "tool": {
                "name": "orders",
                "action": "getOrder",
                "input": {"id": "A-1"},
                "output": {"item": "zither"},
            }
        },
        {"agent": "Shall I refund the zither?"},
        {"user": "yes"},
        {"playbook": {"name": "refund", "inputs": {"order_id": "A-1"}, "outputs": {"amount": 5}}},
    ]
    examples = [
        {"name": "held", "input_summary": "Return A-1.", "actions": actions, "state": "OK"},
        {"name": "kept", "actions": [{"user": "a tuba"}, {"agent": "Which order?"}]},
    ]
    folder = write_agent(engine.folder / "agent", {"playbooks/returns.yaml": {"examples": examples}})
    case, _ = example_cases(build_release(folder))
    engine.model.answers(*RETURN[1:4], Says("Done.") + finish(), *RETURN[1:3], "Sure?")
    (result,) = await run_cases([case], runner, "openai:scripted", repeat=2, at_once=1)
    assert ("tuba" in engine.model.asked[0], "zither" in engine.model.asked[0]) == (True, False)
    assert engine.model.asked[3].result == {"state": "OK", "amount": 5}
    assert result.passes == 1
    assert result.failure.failures[0].startswith(
        "example `held` of returns: turn 2: Expected playbook refund"
    )


def test_the_scenarios_of_the_demo_fit_its_agent():
    folder = Path(playcall.demo.__file__).with_name("agent")
    cases, findings = read_cases(folder, build_release(folder))
    assert (findings, len(cases)) == ([], len(list(folder.glob("tests/*.yaml"))))
