"""The little that the state machine knows of a release. It is fixed when the conversation starts."""

from collections.abc import Mapping
from functools import lru_cache
from typing import Any

from playcall.core.languages import base_of, plain_tag
from playcall.core.records import Record
from playcall.playbooks.built_in_messages import wording
from playcall.playbooks.definitions.flow import Flow
from playcall.playbooks.definitions.parameter import Parameter
from playcall.playbooks.definitions.playbook import Playbook
from playcall.playbooks.moves import EntryPoint
from playcall.playbooks.queues.routing import DeskRules, desk_rules
from playcall.playbooks.release import Release


class Rules(Record, frozen=True, kw_only=True):
    start: EntryPoint
    language: str
    wording: dict[str, dict[str, str]]
    """By language, then by occasion."""
    defaults: dict[str, Any] = {}
    trusted: tuple[str, ...] = ()
    events: tuple[str, ...] = ()
    """The events that some playbook can wait for."""
    handlers: dict[str, tuple[str, ...]] = {}
    """By playbook, the occasions that it has handlers for."""
    steps_per_turn: int
    depth: int
    corrections: int
    repeats: int
    turns_per_run: int
    client_tool_timeout: float
    nudge_after: float | None = None
    close_after: float | None = None
    desk: DeskRules
    sensitive: tuple[str, ...] = ()
    """Names of the parameters whose values the journal masks."""

    mask_cards: bool = True

    def say(self, occasion: str, language: str) -> str:
        tags = (plain_tag(language), base_of(language), plain_tag(self.language))
        return next(self.wording[tag] for tag in tags if tag in self.wording)[occasion]


@lru_cache(maxsize=256)
def rules_of(release: Release) -> Rules:
    agent, limits = release.agent, release.agent.limits
    callees: list[Playbook | Flow] = [*release.playbooks.values(), *release.flows.values()]
    declared: list[Mapping[str, Parameter]] = [agent.parameters]
    declared += (group for callee in callees for group in (callee.inputs, callee.outputs))
    return Rules(
        start=EntryPoint(
            kind="playbook" if agent.start in release.playbooks else "flow",
            name=agent.start,
            shares_outputs=True,
        ),
        language=agent.language,
        wording=wording(agent),
        defaults={name: p.default for name, p in agent.parameters.items() if p.default is not None},
        trusted=tuple(name for name, parameter in agent.parameters.items() if parameter.trusted),
        events=tuple(sorted({name for playbook in release.playbooks.values() for name in playbook.waits})),
        handlers={
            name: tuple(dict.fromkeys(handler.occasion for handler in playbook.handlers))
            for name, playbook in release.playbooks.items()
            if playbook.handlers
        },
        steps_per_turn=limits.steps_per_turn,
        depth=limits.depth,
        corrections=limits.corrections,
        repeats=limits.repeats,
        turns_per_run=limits.turns_per_run,
        client_tool_timeout=limits.client_tool_timeout,
        nudge_after=agent.idle.nudge_after,
        close_after=agent.idle.close_after,
        mask_cards=agent.privacy.mask_cards,
        desk=desk_rules(release),
        sensitive=tuple(sorted({name for group in declared for name, p in group.items() if p.sensitive})),
    )
