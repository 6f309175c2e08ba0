"""Which companion serves a conversation, and which tools it has."""

from collections.abc import Iterable
from functools import lru_cache
from typing import Literal, NamedTuple

from playcall.playbooks.definitions.companion import DEFAULT, Companion, CompanionTool, Profile
from playcall.playbooks.definitions.knowledge import DataStoreTool
from playcall.playbooks.functions import MAX_FUNCTIONS, function_name
from playcall.playbooks.release import Action, Release


class UsableAction(NamedTuple):
    action: Action
    waits: bool
    """A person decides before it runs."""


Tools = dict[str, UsableAction]
"""By the name of its function."""


def profiles_of(release: Release) -> dict[str, Profile]:
    return {DEFAULT: Profile()} | release.profiles


def profile_of(release: Release, chosen: str, queue: str) -> str:
    if chosen in profiles_of(release):
        return chosen
    return next((name for name, profile in release.profiles.items() if queue in profile.queues), DEFAULT)


def companion_of(release: Release, profile: str) -> Companion:
    return release.companions.get(profiles_of(release)[profile].companion) or _built_in(release)


@lru_cache(maxsize=64)
def _built_in(release: Release) -> Companion:
    """Searches every data store, and when asked can use whatever the playbooks can, as far as it has room."""
    left_out = left_out_of_built_in(release)
    tools = [
        CompanionTool(name=name, use="both" if isinstance(release.tools[name], DataStoreTool) else "reactive")
        for name in _wanted(release)
        if name not in left_out
    ]
    return Companion(tools=tools)


def _wanted(release: Release) -> list[str]:
    references = (reference for playbook in release.playbooks.values() for reference in playbook.references)
    used = {name for kind, name in references if kind == "TOOL"}
    return [name for name, tool in release.tools.items() if name in used or isinstance(tool, DataStoreTool)]


def left_out_of_built_in(release: Release) -> list[str]:
    """The largest tools, until the rest fit in one prompt."""
    sizes = {
        name: sum(action.runner == "worker" for action in release.actions.get(name, {}).values())
        for name in _wanted(release)
    }
    left_out = []
    while sum(sizes.values()) > MAX_FUNCTIONS:
        left_out.append(max(sizes, key=sizes.__getitem__))
        del sizes[left_out[-1]]
    return left_out


def tools_of(
    release: Release, companion: Companion, use: Literal["reactive", "proactive"], further: Iterable[str] = ()
) -> Tools:
    """Function tools are left out: they run in the customer's client."""
    careful = {tool.name for tool in companion.tools if tool.confirm}
    names = dict.fromkeys([*(tool.name for tool in companion.tools if tool.use in (use, "both")), *further])
    actions = [a for name in names for a in release.actions.get(name, {}).values() if a.runner == "worker"]
    taken = [action.name for action in actions] + ["suggest"]
    tools = {}
    for action in actions:
        name = action.name if taken.count(action.name) == 1 else function_name(f"{action.tool}_{action.name}")
        tools[name] = UsableAction(action, waits=action.effect == "write" or action.tool in careful)
    return tools


def data_stores(release: Release, tools: Tools) -> list[str]:
    """The functions that the engine calls itself before the model is asked, since small models forget to."""
    reads = {name: usable.action.tool for name, usable in tools.items() if not usable.waits}
    return [name for name, tool in reads.items() if isinstance(release.tools[tool], DataStoreTool)]
