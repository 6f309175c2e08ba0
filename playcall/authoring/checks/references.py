"""Checks that everything a playbook refers to exists, and that every playbook, flow and tool is used."""

import re
from collections.abc import Iterator

from playcall.authoring.checks.context import CheckContext, check_name
from playcall.playbooks.definitions.base import Definition
from playcall.playbooks.definitions.playbook import REFERENCE, Playbook, Reference
from playcall.playbooks.functions import function_name, offers
from playcall.playbooks.problem import (
    Keys,
    Problems,
    error,
    line_around,
    nearest,
    shorten,
    suggest,
    warning,
)
from playcall.playbooks.release import Action, Release
from playcall.playbooks.tree import children

_FOLDER_OF = {"TOOL": "tools", "PLAYBOOK": "playbooks", "FLOW": "flows"}
_KIND = "(?:TOOL|PLAYBOOK|AGENT|FLOW)"
MALFORMED = re.compile(
    rf"""\$\ ?[{{(\[]+\ *(?P<a>(?i:{_KIND}))[sS]?\b\W{{0,3}}(?P<x>[\w-]*)[}})\]]*
       | \$(?P<b>(?i:{_KIND}))\ ?[{{(\[:]\W{{0,2}}(?P<y>[\w-]+)[}})\]]?
       | [{{\[]\ *\$?(?P<c>{_KIND})\ *:\ *(?P<z>[\w -]{{1,80}}(?=[}}\]])|[\w-]+)[}}\]]*""",
    re.VERBOSE,
)
_UNKNOWN_KIND = re.compile(r"\$\{\s*(\w+)\s*:\s*([^{}\n]*?)\s*\}")


def check_references(context: CheckContext) -> Problems:
    release = context.release
    starts = context.names("playbooks") + context.names("flows")
    if (start := release.agent.start) or context.agent_read:
        fix = f"Write playbooks/{start}.yaml."
        yield from check_name(("agent", "start"), "playbook or flow", start, starts, fix)
    for found in REFERENCE.finditer(release.agent.instructions):
        message = f"`{found[0]}` offers nothing here: only playbooks have references."
        yield warning(("agent", "instructions"), message, "Move it to a playbook's steps.", found[0])
    for name, playbook in release.playbooks.items():
        if name != start and (called := function_name(f"run_{name}")) != f"run_{name}":
            message = f"`run_{name}` cannot be a function's name, so the model sees `{called}`."
            fix = "Name the file with up to 60 of A-Z, a-z, 0-9, `_` and `-`."
            yield warning(("playbooks", name), message, fix)
        for twice in playbook.waits.keys() & playbook.follow_ups.keys():
            message = f"`{twice}` names both a wait and a follow-up."
            yield error(("playbooks", name, "follow_ups", twice), message, "Rename one of them.")
        for key in ("goal", "steps"):
            yield from _malformed(("playbooks", name, key), getattr(playbook, key))
        for at, quote, reference in _mentions(name, playbook):
            if problem := _why_unusable(context, name, reference):
                yield error(at, *problem, quote)
        yield from _hidden_actions(release, name)
    yield from _loops(release)
    if not context.unread and start in starts:
        yield from _unused(context)


def _mentions(name: str, playbook: Playbook) -> Iterator[tuple[Keys, str, Reference]]:
    for key in ("goal", "steps"):
        for found in REFERENCE.finditer(getattr(playbook, key)):
            yield ("playbooks", name, key), found[0], Reference.of(found)
    for index, tool in enumerate(playbook.tools):
        yield ("playbooks", name, "tools", index), "", Reference("TOOL", tool)


def _why_unusable(context: CheckContext, caller: str, reference: Reference) -> tuple[str, str] | None:
    """The message and the fix, if the playbook `caller` cannot use what the reference names."""
    release, (kind, name) = context.release, reference
    if name not in (known := context.names(_FOLDER_OF[kind])):
        message = f"No {kind.lower()} is named `{shorten(name)}`."
        for other, folder in _FOLDER_OF.items():
            if name in context.names(folder):
                return message, f"Did you mean `${{{other}: {name}}}`?"
        for tool, actions in release.actions.items():
            if kind == "TOOL" and name.removeprefix(f"{tool}.") in actions:
                return message, f"That is an action. Refer to its tool: `${{TOOL: {tool}}}`."
        return message, suggest(name, known, f"Write {_FOLDER_OF[kind]}/{name}.yaml." if name else "")
    called = release.playbooks.get(name) if kind == "PLAYBOOK" else None
    returns = release.playbooks[caller].type == "task" and caller != release.agent.start
    if called and called.type == "routine" and returns and release.agent.start:
        return (
            f"`{caller}` is a task and must return to its caller, so it cannot jump to the routine `{name}`.",
            f"Give `{name}` `type: task`, or `{caller}` `type: routine`.",
        )
    return None


def _hidden_actions(release: Release, playbook: str) -> Problems:
    """Actions that share a name get their tool's as a prefix, and the result may be another function's name."""
    targets = (offer.target for offer in offers(release, playbook).values())
    offered = {(target.tool, target.name) for target in targets if isinstance(target, Action)}
    for kind, tool in release.playbooks[playbook].references:
        for action in release.actions.get(tool, ()) if kind == "TOOL" else ():
            if (tool, action) not in offered:
                message = f"The model is not offered `{action}` of `{tool}`: another function takes its name."
                yield error(("playbooks", playbook), message, "Rename the action or its tool.")


def _malformed(at: Keys, text: str) -> Problems:
    rest = REFERENCE.sub(lambda found: " " * len(found[0]), text)
    for found in MALFORMED.finditer(rest):
        kind, name = found["a"] or found["b"] or found["c"], found["x"] or found["y"] or found["z"]
        fix = f"Write `${{{kind.upper()}: {name or 'name'}}}`."
        message = f"`{found[0].strip()}` is not a well-formed reference."
        # Without its `$` it may be meant as text, and Dialogflow runs agents that have this mistake.
        yield (error if "$" in found[0] else warning)(at, message, fix, line_around(text, found.start()))
    for found in _UNKNOWN_KIND.finditer(MALFORMED.sub(" ", rest)):
        message = f"`{found[1]}` is not a kind of reference."
        if meant := nearest(found[1], _FOLDER_OF):
            yield error(at, message, f"Did you mean `${{{meant}: {found[2]}}}`?", found[0])
        else:
            yield warning(at, message, "The kinds are TOOL, PLAYBOOK and FLOW.", found[0])


def _loops(release: Release) -> Problems:
    """Finds tasks that call each other in a cycle. Routines replace each other, so a cycle of those is fine."""
    tasks = {("PLAYBOOK", name) for name, playbook in release.playbooks.items() if playbook.type == "task"}
    calls = {
        name: {called.name: (at, quote) for at, quote, called in _mentions(name, playbook) if called in tasks}
        for name, playbook in release.playbooks.items()
    }
    seen: set[str] = set()
    for root in sorted(calls, key=lambda name: name != release.agent.start):
        path = {} if root in seen else {root: iter(calls[root])}
        seen.add(root)
        while path:
            caller = next(reversed(path))
            if (called := next(path[caller], None)) is None:
                path.popitem()
            elif called in path:
                names = [*path, called]
                loop = " → ".join(names[names.index(called) :])
                at, quote = calls[caller][called]
                fix = "A task returns to its caller when it finishes. Each call back goes a level deeper."
                yield warning(at, f"Playbooks call each other in a loop: {loop}.", fix, quote)
            elif called not in seen:
                seen.add(called)
                path[called] = iter(calls[called])


def _unused(context: CheckContext) -> Problems:
    release = context.release
    leads_to = {
        (folder, name): {(_FOLDER_OF[kind], target) for kind, target in targets(definition)}
        for folder, definitions in release
        if isinstance(definitions, dict) and folder not in ("actions", "files", "tools")
        for name, definition in definitions.items()
    }
    used = set().union(*leads_to.values())
    for tool in release.tools:
        if ("tools", tool) not in used:
            fix = f"Mention `${{TOOL: {tool}}}` in a playbook's steps, or delete the file."
            yield warning(("tools", tool), f"Nothing uses the tool `{tool}`.", fix)
    entered = [key for key in leads_to if key[0] in _FOLDER_OF.values()]
    reached = (leads_to.keys() - entered) | {key for key in entered if key[1] == release.agent.start}
    waiting = list(reached)
    while waiting:
        new = leads_to.get(waiting.pop(), set()) - reached
        reached |= new
        waiting += new
    for folder, name in entered:
        if (folder, name) not in reached:
            message = f"No conversation can get from `{release.agent.start}` to `{name}`."
            fix = f"Mention `${{{folder[:-1].upper()}: {name}}}` in the steps of a playbook that is reached."
            yield warning((folder, name), message, fix)


def targets(value: object, key: str = "") -> Iterator[Reference]:
    """The tools, playbooks and flows that a definition refers to, in its text or under a key such as `flow`."""
    kind = key.upper().removesuffix("S")
    if isinstance(value, str):
        yield from map(Reference.of, REFERENCE.finditer(value))
        if kind in _FOLDER_OF:
            yield Reference(kind, value)
    for field, item in children(value):
        if not isinstance(value, Definition) or field == "name":
            yield from targets(item, key)
        elif field != "examples":
            yield from targets(item, field)
