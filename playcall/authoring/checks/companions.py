"""Whether companions and profiles name what exists, and whether all their guidance can be given."""

from collections.abc import Iterator

from playcall.authoring.checks.subject import Subject
from playcall.engine.companion.prompts import NONE
from playcall.engine.companion.setup import profiles_of
from playcall.playbooks.definitions.companion import DEFAULT, Companion
from playcall.playbooks.definitions.playbook import REFERENCE
from playcall.playbooks.definitions.tool import ClientTool
from playcall.playbooks.problem import Keys, Problem, suggest


def check_companions(subject: Subject) -> Iterator[Problem]:
    release = subject.release
    used = {profile.companion for profile in profiles_of(release).values()}
    for name, companion in release.companions.items():
        yield from _companion(subject, ("companions", name), companion)
        if name not in used and not subject.unread:
            mend = f"Write `companion: {name}` in profiles/{DEFAULT}.yaml, or in a profile of its own."
            yield Problem("warning", ("companions", name), f"No profile names the companion `{name}`.", mend)
    served: dict[str, str] = {}
    for name, profile in release.profiles.items():
        if profile.companion not in (known := [*subject.names("companions"), DEFAULT]):
            message = f"No companion is named `{profile.companion}`."
            yield Problem(
                "error", ("profiles", name, "companion"), message, suggest(profile.companion, known)
            )
        for index, queue in enumerate(profile.queues):
            at = ("profiles", name, "queues", index)
            if queue not in (known := [*subject.names("queues"), DEFAULT]):
                yield Problem("error", at, f"No queue is named `{queue}`.", suggest(queue, known))
            elif (other := served.setdefault(queue, name)) != name:
                yield Problem(
                    "error", at, f"The profile `{other}` serves the queue `{queue}` too.", "Keep one."
                )


def _companion(subject: Subject, at: Keys, companion: Companion) -> Iterator[Problem]:
    tools = [tool.name for tool in companion.tools]
    for index, tool in enumerate(tools):
        yield from _tool(subject, (*at, "tools", index), tool)
        if tool in tools[:index]:
            yield Problem("error", (*at, "tools", index), f"`{tool}` is listed twice.", "List it once.")
    taken = {NONE}
    for index, entry in enumerate(companion.guidance):
        here = (*at, "guidance", index)
        if entry.name in taken:
            message = f"The name `{entry.name}` is taken, so the model could not choose this entry."
            yield Problem("error", (*here, "name"), message, "Rename it.")
        taken.add(entry.name)
        for position, tool in enumerate(entry.tools):
            yield from _tool(subject, (*here, "tools", position), tool)
        for position, step in enumerate(entry.steps):
            if found := REFERENCE.search(step):
                message = f"`{found[0]}` offers nothing here: the person reads this step as it is written."
                yield Problem(
                    "warning", (*here, "steps", position), message, "List a tool under the entry's `tools`."
                )


def _tool(subject: Subject, at: Keys, name: str) -> Iterator[Problem]:
    if name not in (known := subject.names("tools")):
        yield Problem(
            "error", at, f"No tool is named `{name}`.", suggest(name, known, f"Write tools/{name}.yaml.")
        )
    elif isinstance(subject.release.tools.get(name), ClientTool):
        yield Problem(
            "error", at, f"`{name}` runs in the customer's client, out of a companion's reach.", "Remove it."
        )
