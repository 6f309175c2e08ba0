"""Whether every provider will take the functions that a playbook or companion offers.

Names and schemas are adapted for the provider as they are sent. Only their number cannot be.
"""

from collections.abc import Iterator

from playcall.authoring.checks.subject import Subject
from playcall.engine.companion.entries import entries_of
from playcall.engine.companion.setup import companion_of, left_out_of_built_in, profiles_of, tools_of
from playcall.playbooks.functions import MAX_FUNCTIONS, offers
from playcall.playbooks.problem import Problem

_FEWER = "List under `operations` only those that are needed"


def check_models(subject: Subject) -> Iterator[Problem]:
    if subject.unread:
        return
    release, crowded = subject.release, False
    for name in release.playbooks:
        if (count := len(offers(release, name))) > MAX_FUNCTIONS:
            crowded = True
            yield Problem("error", ("playbooks", name), _too_many(count), f"{_FEWER}, or split the playbook.")
    for profile, each in profiles_of(release).items() if not crowded else ():
        companion, written = companion_of(release, profile), each.companion in release.companions
        further = dict.fromkeys([(), *(tuple(entry.tools) for entry in entries_of(release, profile))])
        guiding = max(len(tools_of(release, companion, "proactive", tools)) for tools in further) + 1
        count = max(guiding, len(tools_of(release, companion, "reactive")))
        at = ("companions", each.companion) if written else ("agent",)
        if count > MAX_FUNCTIONS:
            message = _too_many(count).replace("This", "The companion")
            yield Problem("error", at, message, f"{_FEWER}, or give the companion fewer tools.")
        elif not written and (tools := left_out_of_built_in(release)):
            message = (
                f"The companion has no room for {', '.join(tools)}: it can offer {MAX_FUNCTIONS} functions."
            )
            yield Problem("warning", at, message, "Choose its tools in companions/default.yaml.")


def _too_many(count: int) -> str:
    return f"This offers the model {count} functions, and some providers refuse more than {MAX_FUNCTIONS}."
