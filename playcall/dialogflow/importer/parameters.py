"""The inputs and outputs of playbooks and flows."""

import re
from collections import Counter
from collections.abc import Iterator
from typing import Any

from playcall.dialogflow.importer.job import ImportJob
from playcall.dialogflow.importer.json_objects import Json, JsonObject, inner_json
from playcall.dialogflow.importer.report import Section

RENAMED = {
    "inputs": {"summary": "summary_text"},
    "outputs": {"summary": "summary_text", "state": "state_value"},
}
"""A playbook's parameters cannot have the names that running and finishing it use."""

_KINDS = {str: "string", int: "number", float: "number", bool: "boolean", list: "array", dict: "object"}
_TYPES = {name.upper(): name for name in _KINDS.values()} | {"LIST": "array"}
_EMPTY: tuple[Any, ...] = (None, "", [], {})


def renamed(side: str, values: Json) -> Json:
    return {RENAMED[side].get(name, name): value for name, value in values.items()}


def signature(job: ImportJob, part: JsonObject) -> dict[str, Json]:
    """The `inputs` and `outputs`. All are optional, as in Dialogflow."""
    sides: dict[str, Json] = {"inputs": {}, "outputs": {}}
    for side, declared in sides.items():
        for each in part.parts(f"{side.removesuffix('s')}ParameterDefinitions"):
            fields = {"type": each.choice("type", _TYPES, "string")} | _type(job, each.part("typeSchema"))
            fields |= {"description": each.text("description").strip(), "required": False}
            declared[each.text("name")] = fields
    job.written.update(map(str.lower, sides["outputs"]))
    return sides


def _type(job: ImportJob, schema: JsonObject) -> Json:
    if schema.take("schemaReference"):
        job.differs("A parameter whose type is a tool's schema takes any object")
        return {"type": "object"}
    inline = schema.part("inlineSchema")
    if (kind := inline.choice("type", _TYPES)) is None:
        return {}
    items = _type(job, inline.part("items"))
    return {"type": kind} | ({"items": items} if items and kind == "array" else {})


def fit_types_to_examples(job: ImportJob) -> None:
    """Dialogflow checks no types, and Playcall does: a model that follows the examples must not be refused."""
    shown: dict[tuple[str, str, str], list[Json]] = {}
    for path, use in _uses(job):
        for side in RENAMED if path in job.drafts else ():
            for name in use[side].keys() & job.drafts[path].fields[side].keys():
                shown.setdefault((path, side, name), []).append(use[side])
    for (path, side, name), uses in sorted(shown.items()):
        declared = job.drafts[path].fields[side][name]
        for use in uses:
            use[name] = _as_declared(name, use[name], declared["type"])
        if _fit(declared, [use[name] for use in uses]):
            job.report.add(Section.WARNING, f"`{name}` takes the type that it has in the examples", path)
        for use in uses:
            # The console saves a box that was left empty as an empty text, list or object, whatever its type.
            if use[name] in _EMPTY and _KINDS.get(type(use[name])) != declared["type"]:
                del use[name]


def _uses(job: ImportJob) -> Iterator[tuple[str, Json]]:
    """Each run of a playbook or flow that an example shows, with the path of its definition."""
    for path, (example, _) in job.drafts.items():
        if path.count("/") == 2:
            yield f"{path.rpartition('/')[0]}.yaml", example
            for action in example["actions"]:
                for kind in action.keys() & {"playbook", "flow"}:
                    yield f"{kind}s/{action[kind]['name']}.yaml", action[kind]


def _as_declared(name: str, value: Any, kind: str) -> Any:
    """Undoes what typing a value into the console's JSON box does to it."""
    if kind != "object" and isinstance(value, dict) and list(value) == [name]:
        value = value[name]
    if kind == "number" and isinstance(value, str) and re.fullmatch(r"-?[0-9]{1,15}(\.[0-9]+)?", value):
        return float(value)
    if kind == "boolean" and str(value).lower() in ("true", "false"):
        return str(value).lower() == "true"
    return inner_json(value) if kind in ("array", "object") else value


def _fit(declared: Json, values: list[Any]) -> bool:
    """Gives a parameter the type that most of its values have. Says whether that changed it."""
    kinds = Counter(_KINDS[type(value)] for value in values if value not in _EMPTY)
    kind = max([declared["type"], *kinds], key=kinds.__getitem__)
    # One example with the wrong kind of plain value is a mistake, not another type.
    changed = kind != declared["type"] and not {kind, declared["type"]} <= {"string", "number", "boolean"}
    if changed:
        declared["type"] = kind
        declared.pop("items", None)
    if declared["type"] == "array":
        items = [item for value in values if isinstance(value, list) for item in value]
        if any(items):
            changed = _fit(declared.setdefault("items", {"type": "string"}), items) or changed
    return changed
