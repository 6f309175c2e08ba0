"""Playbooks: their steps, references and handlers."""

import re
from collections.abc import Iterator

from playcall.authoring.checks.references import MALFORMED
from playcall.dialogflow.importer.examples import STATES, convert_action, convert_example
from playcall.dialogflow.importer.job import ImportJob, Resource, last_step
from playcall.dialogflow.importer.json_objects import Json, JsonObject
from playcall.dialogflow.importer.names import NameTable, slug
from playcall.dialogflow.importer.parameters import RENAMED, renamed, signature
from playcall.dialogflow.importer.responses import condition, response
from playcall.playbooks.definitions.playbook import REFERENCE, Reference

_CODE_INTERPRETER = re.compile("(df-)?code-interpreter(-tool)?")
_STAGES = {
    "playbook-start": "start",
    "pre-action-selection": "before_model",
    "pre-action-execution": "before_action",
}
_ENDS_PLAYBOOK = re.compile("complet|playbookOutput", re.IGNORECASE)
_ANY_REFERENCE = re.compile(f"(?i:{REFERENCE.pattern})|{MALFORMED.pattern}", re.VERBOSE)


def convert_playbook(job: ImportJob, playbook: Resource) -> Json:
    part = playbook.part
    listed = [
        Reference(kind, name)
        for kind in ("TOOL", "PLAYBOOK", "FLOW")
        for reference in part.texts(f"referenced{kind.title()}s")
        if (name := _find(job, kind, reference))
    ]
    mentioned: list[Reference] = []
    goal, steps = (
        _ANY_REFERENCE.sub(lambda found: _reference(job, playbook.name, found, listed, mentioned), text)
        for text in (_tidy(part.text("goal")), _instructions(job, part))
    )
    handlers = [each for handler in part.parts("handlers") if (each := _handler(job, handler))]
    for target in dict.fromkeys(_targets(handlers)):
        if target.kind == "TOOL":
            listed.append(target)
        elif target not in mentioned:
            steps += f"\n- A rule of this playbook may run ${{{target.kind}: {target.name}}}."
            mentioned.append(target)
    unmentioned = [each for each in dict.fromkeys(listed) if each not in mentioned]
    for kind, name in unmentioned:
        if kind != "TOOL":
            job.warn(f"`{name}` is listed as a reference, but no step runs it")
    if not goal:
        job.warn("The playbook has no goal, so its name stands in")
    fields: Json = {
        "goal": goal or playbook.display_name,
        "type": job.playbook_types[playbook.name],
        "steps": steps.strip("\n") + "\n" if steps.strip() else "",
        "tools": [name for kind, name in unmentioned if kind == "TOOL"],
        "handlers": handlers,
    }
    examples = job.resources(playbook.folder, "examples/[^/]+", NameTable("example", slug))
    job.convert(f"playbooks/{playbook.name}", examples, convert_example)
    return _with_signature(job, fields, part)


def _find(job: ImportJob, kind: str, reference: str) -> str:
    names = job.callable[kind.lower()]
    if kind == "TOOL" and _CODE_INTERPRETER.fullmatch(last_step(reference)) and not names.find(reference):
        job.unsupported("The code interpreter")
        return ""
    return job.find(names, reference, "it is not offered")


def _reference(
    job: ImportJob, caller: str, found: re.Match[str], listed: list[Reference], mentioned: list[Reference]
) -> str:
    """A reference as Playcall writes it, or plain words if it leads nowhere."""
    kind = (found[1] or found["a"] or found["b"] or found["c"]).upper().replace("AGENT", "PLAYBOOK")
    written = (found[2] or found["x"] or found["y"] or found["z"] or "").strip()
    meant = job.callable[kind.lower()].find(written) or written
    # Without its `$`, it is a reference only if Dialogflow lists it as one.
    if "$" not in found[0] and Reference(kind, meant) not in listed:
        return found[0].replace(written, meant)
    name = _find(job, kind, written)
    returns = job.playbook_types[caller] == "task" and caller != job.start
    if kind == "PLAYBOOK" and returns and job.playbook_types.get(name) == "routine":
        job.warn(f"A task cannot run the routine `{name}`, so it is not offered")
    elif name:
        mentioned.append(Reference(kind, name))
        return f"${{{kind}: {name}}}"
    return f'the {kind.lower()} "{last_step(written)}" (not available)'


def _with_signature(job: ImportJob, fields: Json, part: JsonObject) -> Json:
    sides = signature(job, part)
    for side, declared in sides.items():
        fields[side] = renamed(side, declared)
        for old in sorted(declared.keys() & RENAMED[side].keys()):
            new = RENAMED[side][old]
            job.differs(f"`{old}` is a reserved name, so the parameter is now `{new}`")
            for key in ("goal", "steps") if old not in fields["inputs"] else ():
                fields[key] = re.sub(rf"\${old}(?![\w-])", f"${new}", fields[key])
    return fields


def _instructions(job: ImportJob, part: JsonObject) -> str:
    instruction = part.part("instruction")
    steps, older = ("\n".join(_outline(parent, "")) for parent in (instruction, part))
    if steps and older and steps != older:
        job.warn("The playbook has two different lists of steps. The newer one is used")
    return "\n\n".join(filter(None, [_tidy(instruction.text("guidelines")), steps or older]))


def _handler(job: ImportJob, handler: JsonObject) -> Json | None:
    rule = handler.part("eventHandler" if "eventHandler" in handler else "lifecycleHandler")
    event, stage = rule.text("event"), rule.text("lifecycleStage")
    trigger = "no_input" if event.startswith("sys.no-input") else _STAGES.get(stage)
    if not (event or trigger):
        job.unsupported(f"A handler for the stage `{stage}` is left out")
        handler.data.clear()
        return None
    fulfillment = rule.part("fulfillment")
    fields = response(job, fulfillment) | ({"trigger": trigger} if trigger else {"event": event})
    ending = {"finish": "ESCALATED"} if fields.pop("handoff", None) else None
    then = _next_action(job, fulfillment.part("nextActionOverride")) or ending
    return fields | {"when": condition(job, rule.text("condition")), "then": then}


def _next_action(job: ImportJob, override: JsonObject) -> Json | None:
    if ending := next(filter(_ENDS_PLAYBOOK.search, override.data), None):
        states = (override.part(ending).choice(key, STATES) for key in ("state", "playbookState"))
        return {"finish": next(filter(None, states), "OK")}
    action = convert_action(job, override) if override.data else None
    for kind, use in (action or {}).items():
        if kind not in job.callable or not job.callable[kind].has(use["name"]):
            job.warn("A handler's next action cannot be run, and is left out")
        elif kind != "tool":
            return {kind: use["name"], "parameters": use["inputs"], "summary": use.get("input_summary", "")}
        elif job.has_action(use["name"], use["action"]):
            return {"tool": {key: use[key] for key in ("name", "action", "input")}}
    return None


def _targets(handlers: list[Json]) -> Iterator[Reference]:
    for then in (handler["then"] or {} for handler in handlers):
        for kind in sorted(then.keys() & {"tool", "playbook", "flow"}):
            yield Reference(kind.upper(), then[kind]["name"] if kind == "tool" else then[kind])


def _outline(parent: JsonObject, indent: str) -> Iterator[str]:
    for step in parent.parts("steps"):
        first, *rest = _tidy(step.text("text")).split("\n")
        yield f"{indent}- {first.removeprefix('- ')}".rstrip()
        yield from (f"{indent}  {line}".rstrip() for line in rest)
        yield from _outline(step, f"{indent}  ")


def _tidy(text: str) -> str:
    """Without the tabs and trailing spaces that would keep YAML from writing it as a block."""
    return "\n".join(line.expandtabs(4).replace("\xa0", " ").rstrip() for line in text.strip().splitlines())
