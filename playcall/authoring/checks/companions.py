"""Whether companions and profiles name what exists, and whether all their guidance can be given."""

from playcall.authoring.checks.context import CheckContext, check_name
from playcall.engine.companion.prompts import NONE
from playcall.engine.companion.setup import profiles_of
from playcall.playbooks.definitions.companion import DEFAULT, Companion
from playcall.playbooks.definitions.playbook import REFERENCE
from playcall.playbooks.definitions.tool import ClientTool
from playcall.playbooks.problem import Keys, Problems, error, warning


def check_companions(context: CheckContext) -> Problems:
    release = context.release
    used = {profile.companion for profile in profiles_of(release).values()}
    for name, companion in release.companions.items():
        yield from _companion(context, ("companions", name), companion)
        if name not in used and not context.unread:
            fix = f"Write `companion: {name}` in profiles/{DEFAULT}.yaml, or in a profile of its own."
            yield warning(("companions", name), f"No profile names the companion `{name}`.", fix)
    companions, queues = [*context.names("companions"), DEFAULT], [*context.names("queues"), DEFAULT]
    served: dict[str, str] = {}
    for name, profile in release.profiles.items():
        at = ("profiles", name)
        yield from check_name((*at, "companion"), "companion", profile.companion, companions)
        for index, queue in enumerate(profile.queues):
            here = (*at, "queues", index)
            yield from check_name(here, "queue", queue, queues)
            if queue in queues and (other := served.setdefault(queue, name)) != name:
                yield error(here, f"The profile `{other}` serves the queue `{queue}` too.", "Keep one.")


def _companion(context: CheckContext, at: Keys, companion: Companion) -> Problems:
    tools = [tool.name for tool in companion.tools]
    for index, tool in enumerate(tools):
        yield from _tool(context, (*at, "tools", index), tool)
        if tool in tools[:index]:
            yield error((*at, "tools", index), f"`{tool}` is listed twice.", "List it once.")
    taken = {NONE}
    for index, entry in enumerate(companion.guidance):
        here = (*at, "guidance", index)
        if entry.name in taken:
            message = f"The name `{entry.name}` is taken, so the model could not choose this entry."
            yield error((*here, "name"), message, "Rename it.")
        taken.add(entry.name)
        for position, tool in enumerate(entry.tools):
            yield from _tool(context, (*here, "tools", position), tool)
        for position, step in enumerate(entry.steps):
            if found := REFERENCE.search(step):
                message = f"`{found[0]}` offers nothing here: the person reads this step as it is written."
                yield warning((*here, "steps", position), message, "List a tool under the entry's `tools`.")


def _tool(context: CheckContext, at: Keys, name: str) -> Problems:
    yield from check_name(at, "tool", name, context.names("tools"), f"Write tools/{name}.yaml.")
    if isinstance(context.release.tools.get(name), ClientTool):
        yield error(at, f"`{name}` runs in the customer's client, out of a companion's reach.", "Remove it.")
