"""Checks flows, intents, entities, webhooks and playbook handlers."""

import re
from collections.abc import Collection, Iterable, Iterator

from playcall.authoring.checks.context import CheckContext, check_name, check_syntax, check_time_zone
from playcall.authoring.checks.expressions import ReferenceScope, flow_scope, handler_scope
from playcall.core.expressions.functions import json_path
from playcall.core.patterns import pattern
from playcall.engine.flows.interpreter import ENDINGS, INVALID
from playcall.playbooks.definitions.base import FromEnvironment
from playcall.playbooks.definitions.flow import SPECIAL_PAGES, Fulfillment, Page, Route, ToolStep, Transition
from playcall.playbooks.definitions.handler import Case, Handler, Response, ResponseMessage, ToolCall
from playcall.playbooks.definitions.intent import MARK, SYSTEM_ENTITIES, Entity, Intent
from playcall.playbooks.flows.addresses import fulfillments_in, group_address, page_address, pages_of
from playcall.playbooks.flows.context import LOCAL, is_among, session_name
from playcall.playbooks.flows.webhooks import ERROR_EVENTS, WEBHOOK_TOOL
from playcall.playbooks.problem import Keys, Problem, Problems, Severity, error, nearest, suggest, warning
from playcall.playbooks.tree import find_all, walk

_EVENTS = [
    *(f"sys.no-{what}-{n}" for what in ("match", "input") for n in ("default", *range(1, 7))),
    *(f"webhook.error.{kind}" for kind in (*ERROR_EVENTS.values(), "timeout")),
    *ENDINGS.values(),
    INVALID,
    "webhook.error",
    "tool.error",
    "playbook.cancelled",
]
_FREE_TEXT = ("sys.any", "sys.person", "sys.location")


def check_flows(context: CheckContext) -> Problems:
    release, scope = context.release, flow_scope(context)
    yield from check_time_zone(("agent", "time_zone"), release.agent.time_zone)
    for name in release.flows:
        yield from _flow(context, scope, name)
    yield from _unused_groups(context)
    yield from _intents(context)
    yield from _webhooks(context, scope)
    for name, entity in release.entities.items():
        for at, source in _in_every_language(("entities", name), entity, "patterns"):
            yield from check_syntax(at, pattern, source)
    for name, playbook in release.playbooks.items():
        for index, handler in enumerate(playbook.handlers):
            at = ("playbooks", name, "handlers", index)
            yield from _handler(context, handler_scope(context, name, handler), at, handler)


def _flow(context: CheckContext, scope: ReferenceScope, name: str) -> Problems:
    release, flow = context.release, context.release.flows[name]
    if name in release.playbooks:
        yield error(("flows", name), f"A playbook is named `{name}` too.", "Rename one of them.")
    for key in flow.inputs:
        yield from _writable(context, ("flows", name, "inputs", key), key, "warning")
    for at, page in pages_of(release, name).items():
        yield from _page(context, at, page, [*flow.route_groups, *context.names("route_groups")])
    steps = list(fulfillments_in(release, name))
    known = {key: context.names(f"{key}s") for key in ("webhook", "flow", "playbook", "intent")}
    known["page"] = [*flow.pages, *SPECIAL_PAGES]
    for at, step in steps:
        yield from _response(context, scope, at, step)
        for key, names in known.items():
            kind = f"page of `{name}`" if key == "page" else key
            yield from _optional_name((*at, key), kind, getattr(step, key, ""), names)
        if step.tool:
            yield from _tool_step(context, scope, (*at, "tool"), step.tool)
        if isinstance(step, Route):
            yield from scope.check_condition((*at, "when"), step.when)
            yield from _repeated_write(context, at, step)
    targets = {step.page for _, step in steps if isinstance(step, Transition)}
    # A webhook may send the flow to any page.
    may_reach_any = context.unread or any(step.webhook for _, step in steps)
    for title in flow.pages:
        at = page_address(name, title)
        if title in ("", *SPECIAL_PAGES):
            yield error(at, f"`{title}` cannot be the name of a page.", "Rename the page.")
        elif title not in targets and not may_reach_any:
            yield warning(at, f"No route leads to the page `{title}`.", "Add one, or delete it.")


def _unused_groups(context: CheckContext) -> Problems:
    release = context.release
    included: set[Keys] = set()
    groups: list[Keys] = [("route_groups", group) for group in release.route_groups]
    for name, flow in release.flows.items():
        groups += [("flows", name, "route_groups", group) for group in flow.route_groups]
        for page in pages_of(release, name).values():
            included.update(group_address(release, name, group) for group in page.include)
    for at in groups:
        if at not in included and not context.unread:
            fix = f"Add `include: [{at[-1]}]`, or delete it."
            if len(at) == 2 and any(other[-1] == at[-1] for other in included):
                fix = "A flow's own group of this name is included in its place. Rename or delete one."
            yield warning(at, f"No page includes the route group `{at[-1]}`.", fix)


def _repeated_write(context: CheckContext, at: Keys, route: Route) -> Problems:
    release, step = context.release, route.tool
    actions = list(release.actions.get(WEBHOOK_TOOL + route.webhook, {}).values())
    if step and (action := release.action(step.name, step.action)):
        actions.append(action)
    stays = not (route.intent or route.set or route.page or route.end_flow or route.end_session)
    if stays and any(action.effect == "write" for action in actions):
        message = "This route makes a write and stays on its page, so it may write again on the next turn."
        yield warning(at, message, "Give it a `page`, or mark what it calls as `read_only`.")


def _page(context: CheckContext, at: Keys, page: Page, groups: list[str]) -> Problems:
    for index, group in enumerate(page.include):
        yield from _optional_name((*at, "include", index), "route group", group, groups)
    yield from _events(at, page.events)
    for name, field in page.form.items():
        here = (*at, "form", name)
        yield from _entity(context, (*here, "entity"), field.entity)
        yield from _writable(context, here, name)
        yield from _events(here, field.events)
        if field.required and field.default is not None:
            message = f"`{name}` is required, so its `default` is never used."
            yield warning((*here, "default"), message, "Add `required: false`, or delete it.")
        if field.required and field.ask == page.entry == Fulfillment():
            yield warning(here, f"Nothing asks for `{name}`.", "Add `ask: {say: ...}`.")


def _events(at: Keys, events: Iterable[str]) -> Problems:
    for event in events:
        if event not in _EVENTS and re.match(r"(sys|webhook|flow)[.-]|no.(match|input)", event):
            message = f"The engine never raises `{event}`."
            yield warning((*at, "events", event), message, suggest(event, _EVENTS))


def _tool_step(context: CheckContext, scope: ReferenceScope, at: Keys, step: ToolStep) -> Problems:
    yield from _tool(context, scope, at, step)
    yield from _writable(context, (*at, "result"), step.result)
    if any(action.runner == "client" for action in context.release.actions.get(step.name, {}).values()):
        message = f"The client runs `{step.name}`, and a flow cannot wait for that."
        yield error(at, message, "Call it from a playbook.")


def _response(context: CheckContext, scope: ReferenceScope, at: Keys, response: Response) -> Problems:
    for target, value in response.set.items():
        yield from _writable(context, (*at, "set", target), target)
        yield from scope.check_templates((*at, "set", target), value)
    for here, part in walk(response.say, (*at, "say")):
        if isinstance(part, ResponseMessage):
            yield from scope.check_templates(here, [part.text, part.payload])
        elif isinstance(part, Case):
            yield from scope.check_condition((*here, "when"), part.when)


def _handler(context: CheckContext, scope: ReferenceScope, at: Keys, handler: Handler) -> Problems:
    yield from _response(context, scope, at, handler)
    yield from scope.check_condition((*at, "when"), handler.when)
    if (then := handler.then) is None:
        return
    yield from scope.check_templates((*at, "then"), [then.parameters, then.summary])
    if then.tool:
        yield from _tool(context, scope, (*at, "then", "tool"), then.tool)
        for key in "parameters", "summary":
            if getattr(then, key):
                fix = "Write the tool's arguments under `tool: input:`, and delete this key."
                yield error((*at, "then", key), f"`{key}` has no effect beside `tool`.", fix)
    named = {"TOOL": then.tool.name if then.tool else "", "PLAYBOOK": then.playbook, "FLOW": then.flow}
    for kind, name in named.items():
        if name and (kind, name) not in context.release.playbooks[str(at[1])].references:
            fix = f"Mention `${{{kind}: {name}}}` in its steps."
            yield error((*at, "then"), f"The playbook `{at[1]}` does not refer to `{name}`.", fix)


def _tool(context: CheckContext, scope: ReferenceScope, at: Keys, call: ToolCall) -> Problems:
    yield from _optional_name((*at, "name"), "tool", call.name, context.names("tools"))
    yield from scope.check_templates((*at, "input"), call.input)
    if not (actions := context.release.actions.get(call.name)):
        return
    if (action := context.release.action(call.name, call.action)) is None:
        message = f"`{call.name}` has no action `{call.action}`." if call.action else "Name the action."
        yield error((*at, "action"), message, suggest(call.action, actions))
        return
    for name in action.parameters.get("required", ()):
        if name not in call.input:
            yield warning(at, f"`{action.name}` needs the argument `{name}`.", "Add it under `input`.")


def _in_every_language(at: Keys, definition: Intent | Entity, key: str) -> Iterator[tuple[Keys, str]]:
    yield from find_all(str, getattr(definition, key), (*at, key))
    for tag, words in definition.languages.items():
        yield from find_all(str, getattr(words, key), (*at, "languages", tag, key))


def _intents(context: CheckContext) -> Problems:
    for name, intent in context.release.intents.items():
        for key, parameter in intent.parameters.items():
            yield from _entity(context, ("intents", name, "parameters", key), parameter.entity)
            yield from _writable(context, ("intents", name, "parameters", key), key)
        for at, phrase in _in_every_language(("intents", name), intent, "phrases"):
            for _, marked in MARK.findall(phrase):
                yield from check_name(at, f"parameter of `{name}`", marked, intent.parameters)


def _entity(context: CheckContext, at: Keys, entity: str) -> Problems:
    known = [*context.names("entities"), *SYSTEM_ENTITIES, *_FREE_TEXT]
    if entity.startswith("sys.") and entity not in known:
        meant = nearest(entity.removeprefix("sys."), (name.removeprefix("sys.") for name in SYSTEM_ENTITIES))
        fix = f"Did you mean `sys.{meant}`?" if meant else "List its values in a file in entities/."
        yield warning(at, f"`{entity}` is not recognised, so any answer is taken as typed.", fix)
    else:
        yield from _optional_name(at, "entity", entity, known)


def _webhooks(context: CheckContext, scope: ReferenceScope) -> Problems:
    for name, webhook in context.release.webhooks.items():
        at = ("webhooks", name)
        if not isinstance(webhook.url, FromEnvironment) and not re.match(r"https?://[^/\s$]+", webhook.url):
            fix = "Write `url: https://HOST/PATH`, or `url: {env: NAME}`."
            yield error((*at, "url"), "This is not an http or https URL.", fix)
        if flexible := webhook.flexible:
            yield from scope.check_templates((*at, "flexible"), [flexible.path.split("?", 1), flexible.body])
            for target, path in flexible.set.items():
                yield from _writable(context, (*at, "flexible", "set", target), target)
                yield from check_syntax((*at, "flexible", "set", target), json_path, path)


def _optional_name(at: Keys, kind: str, name: str, known: Collection[str]) -> Problems:
    if name:
        yield from check_name(at, kind, name, known)


def _writable(context: CheckContext, at: Keys, target: str, severity: Severity = "error") -> Problems:
    trusted = (name for name, parameter in context.release.agent.parameters.items() if parameter.trusted)
    if is_among(session_name(target), trusted):
        message = f"`{target}` is trusted, so only the client application can set it."
        yield Problem(severity, at, message, "Use another name.")
    elif "$" in session_name(target).removeprefix(LOCAL):
        yield error(at, f"`{target}` cannot be set.", "Write a parameter's name, or `$flow.NAME`.")
