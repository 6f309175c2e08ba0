"""The session parameters that an agent declares, or that its own definitions set."""

from collections.abc import Iterator

from playcall.core.expressions.values import key_in
from playcall.playbooks.definitions.flow import Fulfillment, Route, Transition
from playcall.playbooks.definitions.handler import Response
from playcall.playbooks.definitions.playbook import Reference
from playcall.playbooks.flows.context import LOCAL, session_name
from playcall.playbooks.flows.layout import everything_in
from playcall.playbooks.release import Release


def session_names(release: Release) -> list[str]:
    """Spelt as the session holds them. A client or a standard webhook may set others, which no file shows."""
    declared = release.agent.parameters
    handlers = (handler for playbook in release.playbooks.values() for handler in playbook.handlers)
    targets = [*(target for handler in handlers for target in _presets(handler)), *_set_by_flows(release)]
    # A target takes the spelling of a declared parameter that differs only in case.
    assigned = (key_in(declared, session_name(each)) for each in targets if not each.startswith(LOCAL))
    return list(dict.fromkeys([*declared, *assigned, *_shared_outputs(release)]))


def flow_locals(release: Release) -> list[str]:
    """Each NAME that some flow sets as `$flow.NAME`."""
    return [target.removeprefix(LOCAL) for target in _set_by_flows(release) if target.startswith(LOCAL)]


def _shared_outputs(release: Release) -> Iterator[str]:
    """A task gives its outputs to its caller alone. Routines and the start give theirs to the session."""
    for name, playbook in release.playbooks.items():
        if playbook.type == "routine" or name == release.agent.start:
            yield from playbook.outputs
    if flow := release.flows.get(release.agent.start):
        yield from flow.outputs


def _set_by_flows(release: Release) -> Iterator[str]:
    for name, flow in release.flows.items():
        yield from flow.inputs
        for page in (flow, *flow.pages.values()):
            yield from page.form
        for _, fulfillment in everything_in(release, name):
            yield from _set_by(release, fulfillment)


def _presets(response: Response) -> Iterator[str]:
    """Null only unsets."""
    return (target for target, value in response.set.items() if value is not None)


def _set_by(release: Release, fulfillment: Fulfillment) -> Iterator[str]:
    yield from _presets(fulfillment)
    if fulfillment.tool and fulfillment.tool.result:
        yield fulfillment.tool.result
    if (webhook := release.webhooks.get(fulfillment.webhook)) and webhook.flexible:
        yield from webhook.flexible.set
    if isinstance(fulfillment, Route) and (intent := release.intents.get(fulfillment.intent)):
        yield from intent.parameters
    if isinstance(fulfillment, Transition):
        for reference in Reference("FLOW", fulfillment.flow), Reference("PLAYBOOK", fulfillment.playbook):
            if callee := release.callee(reference):
                yield from callee.outputs
