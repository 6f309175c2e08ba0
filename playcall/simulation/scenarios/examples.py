"""Each example as a scenario: without that example in its prompt, does the playbook still act like it?"""

from collections.abc import Iterator
from typing import Any

from playcall.audit.scenarios.stable_values import stable, stable_input
from playcall.playbooks.definitions.base import State
from playcall.playbooks.definitions.example import Example, ExampleAction, PlaybookUse
from playcall.playbooks.definitions.scenario import Scenario
from playcall.playbooks.release import Release
from playcall.simulation.scenarios.cases import Case


def example_cases(release: Release) -> Iterator[Case]:
    for name, playbook in release.playbooks.items():
        for position, example in enumerate(playbook.examples):
            if example.actions or example.state is not State.PENDING:
                yield _case(release, name, position, example)


def _case(release: Release, name: str, position: int, example: Example) -> Case:
    scenario, without = _scenario(release, name, example), release.holding_out(name, position)
    place = f"example `{example.name}` of {name}"
    return Case(f"{name}/{example.name}", scenario, without, lambda keys: place, example=True)


def _scenario(release: Release, name: str, example: Example) -> Scenario:
    turns: list[dict[str, Any]] = []
    tools: list[dict[str, Any]] = []
    runs: list[dict[str, Any]] = []
    ended = False
    for action in example.actions or [ExampleAction(agent="")]:
        if action.user is not None or action.event or not turns:
            expect = {"actions": [], "exactly": True}
            turns.append({"user": action.user or "", "event": action.event, "expect": expect})
        expected = turns[-1]["expect"]["actions"]
        if use := action.tool:
            call = {"name": use.name, "action": use.action}
            tools.append(call | {"output": use.output})
            given = stable_input(release, use.name, use.action, use.input)
            expected.append({"tool": call | {"input": given}})
        elif run := action.playbook or action.flow:
            summary = run.output_summary if isinstance(run, PlaybookUse) else ""
            runs.append({"name": run.name, "state": run.state, "summary": summary, "outputs": run.outputs})
            kind = "flow" if action.flow else "playbook"
            expected.append({kind: {"name": run.name, "inputs": stable(run.inputs)}})
            jumps = action.playbook and release.playbooks[run.name].type == "routine"
            ended = bool(jumps) or run.state not in (State.OK, State.CANCELLED)
        elif action.wait or action.schedule or action.cancel:
            expected.append(action.model_dump(exclude_none=True))
    last = turns[-1]["expect"]
    if example.state is not State.PENDING and not ended:
        finish = {"state": example.state, "name": name, "outputs": stable(example.outputs)}
        last["actions"].append({"finish": finish})
    elif not ended and not example.actions[-1].agent:  # The example does not say what comes next.
        last["exactly"] = False
    declared = release.agent.parameters
    session = {key: value for key, value in example.inputs.items() if key in declared}
    turns[0] |= {
        "language": "" if example.language == "any" else example.language,
        "trusted": {key: value for key, value in session.items() if declared[key].trusted},
        "parameters": {key: value for key, value in session.items() if not declared[key].trusted},
    }
    opening = {"start": name, "summary": example.input_summary, "inputs": example.inputs}
    return Scenario.model_validate(opening | {"tools": tools, "playbooks": runs, "turns": turns})
