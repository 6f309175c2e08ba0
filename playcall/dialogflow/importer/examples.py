"""Examples, and the actions that test cases and handlers share with them."""

import json
import re
from http import HTTPStatus
from typing import Any

from playcall.dialogflow.importer.job import ImportJob, Resource, ToolAction, last_step
from playcall.dialogflow.importer.json_objects import UNSET, Json, JsonObject, inner_json
from playcall.dialogflow.importer.parameters import renamed
from playcall.playbooks.definitions.base import State
from playcall.tools.openapi.bindings import skeleton

STATES = {state.value: state.value for state in State}
_SELECTIONS = {"DEFAULT": "dynamic", "STATIC": "always", "NEVER": "never"}
_INPUT_WRAPPER = re.compile(r"requestBody|functionParameter|(.* )?input|request")
_OUTPUT_WRAPPER = re.compile(r"[1-5](\d\d|XX)|default|functionParameter|(.* )?output|response")


def convert_example(job: ImportJob, example: Resource) -> Json:
    part = example.part
    language = part.text("languageCode")
    actions = [convert_action(job, action) for action in part.parts("actions")]
    ends = _inputs_and_outputs(part, "conversationState")
    return ends | {
        "name": example.display_name,
        "description": part.text("description").strip(),
        "selection": part.choice("retrievalStrategy", _SELECTIONS, "dynamic"),
        "language": "any" if language in ("", "undetected") else job.other_language(language),
        "actions": [action for action in actions if action],
        "state": ends.get("state", "PENDING"),
    }


def convert_action(job: ImportJob, action: JsonObject) -> Json | None:
    for key, speaker in ("userUtterance", "user"), ("agentUtterance", "agent"):
        if key in action:
            return {speaker: re.sub(r"[ \t]+\n", "\n", action.part(key).text("text").strip())}
    if "toolUse" in action:
        return {"tool": _tool_use(job, action.part("toolUse"))}
    for key in "playbookInvocation", "playbookTransition":
        if key in action:
            use = action.part(key)
            fields = _inputs_and_outputs(use, "playbookState")
            fields["inputs"] |= renamed("inputs", _values(use, "input"))
            return {"playbook": {"name": _name(job, "playbook", use)} | fields}
    for key in "flowInvocation", "flowTransition":
        if key in action:
            use = action.part(key)
            values = {f"{side}s": _values(use, side) for side in ("input", "output")}
            state = use.choice("flowState", STATES, "OK")
            return {"flow": {"name": _name(job, "flow", use), "state": state} | values}
    if "event" in action:
        event = action.part("event")
        return {"event": {"name": event.text("event"), "data": event.text("text") or None}}
    job.unsupported(f"An action of the kind `{', '.join(action.data) or 'none'}` is left out")
    action.data.clear()
    return None


def _name(job: ImportJob, kind: str, use: JsonObject) -> str:
    reference, display_name = use.text(kind), use.text("displayName")
    names = job.callable[kind]
    name = names.find(reference) or job.find(names, display_name or reference, "a use of it is stale")
    return name or display_name or last_step(reference)


def _inputs_and_outputs(part: JsonObject, state_key: str) -> Json:
    given, result = part.part("playbookInput"), part.part("playbookOutput")
    ending = result.choice("state", STATES)
    state = part.choice(state_key, STATES) or ending
    return {
        "input_summary": given.text("precedingConversationSummary").strip(),
        "inputs": renamed("inputs", given.pairs("parameters", "name") | given.pairs("actionParameters")),
        "output_summary": result.text("executionSummary").strip(),
        "outputs": renamed("outputs", result.pairs("parameters", "name") | result.pairs("actionParameters")),
    } | ({"state": state} if state else {})


def _values(use: JsonObject, side: str) -> Json:
    """Older exports have a list of parameters where newer ones have a map, and some have both."""
    older, newer = use.pairs(f"{side}Parameters", "name"), use.pairs(f"{side}ActionParameters")
    return newer or older


def _tool_use(job: ImportJob, use: JsonObject) -> Json:
    tool, written = _name(job, "tool", use), use.text("action")
    action = job.actions[tool].get(written, ToolAction(written)) if tool in job.actions else ToolAction("")
    if not job.has_action(tool, written):
        job.warn(f"The tool `{tool}` no longer has the action `{written}`")
    values = _input(action, _values(use, "input"))
    given = {
        key: values[key] for key in values if key in action.arguments or skeleton(key) not in action.hidden
    }
    return {"name": tool, "action": action.name, "input": given, "output": _output(_values(use, "output"))}


def _input(action: ToolAction, values: Json) -> Json:
    arguments: Json = {}
    for key, value in values.items():
        inner = inner_json(value)
        if key in action.arguments or not _INPUT_WRAPPER.fullmatch(key):
            arguments[key] = inner if key == "requestBody" else value
        elif isinstance(inner, dict) and "requestBody" not in action.arguments:
            arguments |= inner
        elif inner not in UNSET:
            arguments[action.arguments[0] if len(action.arguments) == 1 else "requestBody"] = inner
    return arguments


def _output(values: Json) -> Any:
    if not all(map(_OUTPUT_WRAPPER.fullmatch, values)):
        return values
    # Dialogflow's console saves an empty value for each response that the OpenAPI description lists.
    key = next((key for key, value in values.items() if value not in UNSET), next(iter(values), ""))
    value = inner_json(values.get(key))
    if not re.fullmatch(r"[45]\d\d", key):
        return value
    phrase = next((status.phrase.capitalize() for status in HTTPStatus if status == int(key)), "Error")
    detail = value if isinstance(value, str) else json.dumps(value, ensure_ascii=False)
    return f"{key} {phrase}" + ("" if value in UNSET else f": {detail}")
