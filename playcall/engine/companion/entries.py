"""Guidance entries, with playbooks among them, and which of them the model may choose from."""

import re
from collections.abc import Mapping, Sequence
from functools import lru_cache

from playcall.engine.companion.records import Cause, ChosenEntry
from playcall.engine.companion.setup import companion_of, profiles_of
from playcall.engine.companion.situation import Situation
from playcall.playbooks.definitions.playbook import REFERENCE, Playbook, Reference
from playcall.playbooks.release import Release

SHORTLIST = 8
"""The most entries with a condition that the model chooses among."""
LIKELY = 0.25
"""The relevance from which the best entry is used when the model makes no choice."""

_CAUSES = {
    "customer_message": Cause.CUSTOMER | Cause.HANDOVER,
    "agent_message": Cause.PERSON,
    "end_of_utterance": Cause.CUSTOMER | Cause.PERSON | Cause.HANDOVER,
    "never": Cause(0),
}
Entries = Sequence[ChosenEntry]
_BULLET = re.compile(r"(?:[-*•]|\d+[.)])\s+")


def is_triggered(trigger: str, causes: int) -> bool:
    """A handover counts as a customer's message, since one waits for an answer."""
    return bool(_CAUSES[trigger] & causes)


@lru_cache(maxsize=64)
def entries_of(release: Release, profile: str) -> tuple[ChosenEntry, ...]:
    companion = companion_of(release, profile)
    written = [
        ChosenEntry(
            name=entry.name,
            description=entry.description.strip(),
            condition=entry.condition.strip(),
            steps=tuple(entry.steps),
            tools=tuple(entry.tools),
            trigger=entry.trigger or companion.trigger,
            suggest_reply=entry.suggest_reply,
        )
        for entry in companion.guidance
    ]
    names = {entry.name for entry in written}
    # An author's companion has said which of its tools guidance may use.
    built_in = profiles_of(release)[profile].companion not in release.companions
    playbooks = [
        ChosenEntry(
            name=name,
            condition=_plain(playbook.goal),
            steps=tuple(map(_plain, _steps(playbook))),
            tools=tuple(tool for kind, tool in playbook.references if kind == "TOOL" and built_in),
            trigger=companion.trigger,
            playbook=True,
        )
        for name, playbook in release.playbooks.items()
        if companion.use_playbooks and name not in names and _is_procedure(playbook)
    ]
    return (*written, *playbooks)


def ranked_text(entry: ChosenEntry) -> str:
    return "\n".join([entry.name, entry.condition, entry.description])


def topic(situation: Situation) -> str:
    """What the customer wants is mostly in their first words or their latest."""
    said = situation.said("customer")
    return "\n".join(text[:300] for text in [*reversed(said[-3:]), *said[:-3][:3]])


def shortlist(situation: Situation, entries: Entries, scores: Sequence[float], causes: int) -> Entries:
    """The likeliest first: the last one used, where the bot stopped, the most similar, then the unconditional."""
    triggered = [pair for pair in zip(entries, scores, strict=True) if is_triggered(pair[0].trigger, causes)]
    ranked = sorted(triggered, key=lambda pair: (-situation.priority(pair[0]), -pair[1]))
    conditional = [entry for entry, _ in ranked if entry.condition][:SHORTLIST]
    return conditional + [entry for entry, _ in ranked if not entry.condition][:SHORTLIST]


def likeliest(
    situation: Situation, candidates: Entries, scores: Mapping[ChosenEntry, float]
) -> ChosenEntry | None:
    return next((e for e in candidates[:1] if situation.priority(e) or scores[e] >= LIKELY), None)


def needs_choosing(situation: Situation, candidates: Entries) -> bool:
    return len(candidates) > 1 or any(e.condition and not situation.stopped_in(e) for e in candidates)


def why(situation: Situation, entry: ChosenEntry | None, step: int) -> str:
    """The reason, where the model gives none."""
    if entry is None:
        return "No guidance entry applies."
    if situation.stopped_in(entry):
        place = "after the last step" if step > len(entry.steps) else f"at step {step}"
        return f"The bot stopped {place} of {entry.name}."
    return entry.condition or "It applies whenever no other entry does."


def first_open_step(release: Release, entry: ChosenEntry, situation: Situation) -> int:
    """The step, from 1, after the last one whose tools and playbooks have all been used with success."""
    if not (run := situation.stopped_in(entry)):
        return 1
    confirmed = [f"TOOL:{use.tool}" for use in situation.calls if use.decided_by and use.state == "ok"]
    done, step = [*run.done, *confirmed], 1
    for number, text in enumerate(_steps(release.playbooks[entry.name]), 1):
        needed = {":".join(Reference.of(found)) for found in REFERENCE.finditer(text)}
        if needed and needed <= set(done):
            step = number + 1
            for reference in needed:  # One lookup does not also do a later step that names the same tool.
                done.remove(reference)
    return step


def _is_procedure(playbook: Playbook) -> bool:
    """A playbook that only routes to others, or only escalates, has nothing for a person to do."""
    if kinds := {reference.kind for reference in playbook.references}:
        return "TOOL" in kinds and bool(_steps(playbook))
    return any("escalat" not in step.lower() for step in _steps(playbook))


def _steps(playbook: Playbook) -> list[str]:
    """The outermost items of the list, each with what is nested in it."""
    steps: list[str] = []
    lines = [line.rstrip() for line in playbook.steps.splitlines() if line.strip()]
    margin = min((len(line) - len(line.lstrip()) for line in lines), default=0)
    for line in (line[margin:] for line in lines):
        if steps and line[0].isspace():
            steps[-1] += f"\n{line}"
        else:
            steps.append(line[bullet.end() :] if (bullet := _BULLET.match(line)) else line.strip())
    return steps


def _plain(text: str) -> str:
    def spell_out(found: re.Match[str]) -> str:
        kind, name = Reference.of(found)
        return f"the {name} {'tool' if kind == 'TOOL' else 'procedure'}"

    return REFERENCE.sub(spell_out, text).strip()
