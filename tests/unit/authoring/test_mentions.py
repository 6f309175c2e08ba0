"""`check` knows a `$name` in a step exactly if the agent can set it, so that the model is shown its value."""

import pytest

from playcall.authoring.folder import read_agent
from playcall.engine.prompting import visible_parameters
from tests.support.model import call
from tests.support.talk import Talk

LAST = "\n--- playbooks/last\ntype: routine\ngoal: Mind $today.\n"
FLOW = "--- flows/main\nroutes:\n- "
THEN_LAST = "\n- playbook: last"
CALLER = "--- playbooks/main\ngoal: Use ${PLAYBOOK:last}"
RUN_LAST, FINISH = call("run_last"), call("finish", state="OK", today="Monday")
TASK = "\n--- playbooks/task\ngoal: Find the day.\noutputs: {today: string}"
DAY = "\n--- flows/day\noutputs: {today: string}\nroutes: [{set: {$flow.today: Monday}, end_flow: OK}]"


def own_handler(presets):
    return f"--- playbooks/main\ngoal: Mind $today.\nhandlers: [{{trigger: start, set: {presets}}}]"


# Each has the agent's files, the model's answers before its last, and the tools' results.
SHOWN = {
    "own handler": (own_handler("{today: Monday}"), [], []),
    "full name": (own_handler("{$session.params.today: Monday}"), [], []),
    "agent's instructions": (
        "--- agent\nname: a\nstart: main\ninstructions: Mind $today.\n"
        + own_handler("{today: Monday}").replace("$today", "it"),
        *([], []),
    ),
    "caller's handler": (
        CALLER + "\nhandlers: [{trigger: start, set: {today: Monday}}]" + LAST,
        [RUN_LAST],
        [],
    ),
    "start's output": (CALLER + "\noutputs: {today: string}" + LAST, [call("run_last", today="Monday")], []),
    "routine's output": (
        CALLER.replace("last", "task")
        + TASK.replace("the day", "${PLAYBOOK:last}")
        + "\ntype: routine"
        + LAST,
        *([call("run_task"), call("run_last", today="Monday")], []),
    ),
    "flow's input": (
        CALLER + " ${FLOW:day}\n--- flows/day\ninputs: {today: string}\nroutes: [{end_flow: OK}]" + LAST,
        *([call("run_day", today="Monday"), RUN_LAST], []),
    ),
    "flow's set": (FLOW + "{set: {today: Monday}, playbook: last}" + LAST, [], []),
    "route group": (
        "--- flows/main\ninclude: [a]\n--- route_groups/a\nroutes: [{set: {today: Monday}, playbook: last}]"
        + LAST,
        *([], []),
    ),
    "form": (FLOW + "playbook: last\nform: {today: {required: false, default: Monday}}" + LAST, [], []),
    "intent": (
        FLOW + "{intent: day, playbook: last}\n--- entities/day\nvalues: [Monday]"
        "\n--- intents/day\nphrases: ['it is [Monday](today)']\nparameters: {today: day}" + LAST,
        *([], []),
    ),
    "tool's result": (
        FLOW + "{tool: {name: a, result: today}, playbook: last}"
        "\n--- tools/a\npython: a.py\n--- tools/a.py\ndef day() -> str: ..." + LAST,
        *([], ["Monday"]),
    ),
    "flexible webhook": (
        FLOW
        + "{webhook: a, playbook: last}\n--- webhooks/a\nurl: {env: A}\nflexible: {set: {today: $.a}}"
        + LAST,
        *([], [{"a": "Monday"}]),
    ),
    "task that a flow runs": (FLOW + "playbook: task" + THEN_LAST + TASK + LAST, [FINISH], []),
    "flow that a flow runs": (FLOW + "flow: day" + THEN_LAST + DAY + LAST, [], []),
}
NOT_SHOWN = {
    "misspelt": (own_handler("{todya: Monday}"), [], []),
    "another case": (own_handler("{Today: Monday}"), [], []),
    "declared in another case": (
        "--- agent\nname: a\nstart: main\nparameters: {Today: string}\n" + own_handler("{today: Monday}"),
        *([], []),
    ),
    "only unset": (own_handler("{today: null}"), [], []),
    "flow's own value": (FLOW + "{set: {$flow.today: Monday}, playbook: last}" + LAST, [], []),
    "task that a playbook runs": (
        CALLER + " ${PLAYBOOK:task}" + TASK + LAST,
        *([call("run_task"), FINISH, RUN_LAST], []),
    ),
    "flow that a playbook runs": (CALLER + " ${FLOW:day}" + DAY + LAST, [call("run_day"), RUN_LAST], []),
}


@pytest.mark.parametrize("case", SHOWN | NOT_SHOWN)
async def test_a_mention_draws_a_warning_only_if_the_model_never_sees_a_value(tmp_path, case):
    files, answers, results = (SHOWN | NOT_SHOWN)[case]
    talk = Talk(tmp_path, files, model=[*answers, "Done."], tools=results)
    assert await talk.say("it is Monday") == ["Done."]
    shown = visible_parameters(talk.release, talk.model_calls[-1])
    warned = any(found.message == "No parameter is named `today`." for found in read_agent(tmp_path).warnings)
    assert (shown, warned) == (({"today": "Monday"}, False) if case in SHOWN else ({}, True))
