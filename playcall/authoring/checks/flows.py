"""Flows, intents, entities, webhooks and playbook handlers."""

import re
from collections.abc import Iterable, Iterator, Mapping, Sequence
from typing import Any

from playcall.authoring.checks.scopes import (
    Visible,
    unseen_in_condition,
    unseen_in_templates,
    visible_in_flows,
    visible_in_handler,
)
from playcall.authoring.checks.subject import Subject
from playcall.core.expressions.functions import json_path
from playcall.core.expressions.syntax import Constant, ExpressionError, Lookup, Operation, parse
from playcall.core.expressions.templates import parts_of
from playcall.core.patterns import pattern
from playcall.engine.flows.interpreter import ENDINGS, INVALID
from playcall.playbooks.definitions.base import FromEnvironment
from playcall.playbooks.definitions.flow import SPECIAL_PAGES, Fulfillment, Page, Route, Transition
from playcall.playbooks.definitions.handler import Handler, Response, ResponseMessage, ToolCall
from playcall.playbooks.definitions.intent import MARK, SYSTEM_ENTITIES
from playcall.playbooks.flows.context import LOCAL, is_among, session_name
from playcall.playbooks.flows.layout import everything_in, group_address, page_address
from playcall.playbooks.flows.webhooks import ERROR_EVENTS, WEBHOOK_TOOL
from playcall.playbooks.problem import Keys, Problem, check_time_zone, nearest, suggest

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

Problems = Iterator[Problem]


def check_flows(subject: Subject) -> Problems:
    # A route group of the agent is looked at once for each flow that includes it.
    return iter(dict.fromkeys(_everything(subject)))


def _everything(subject: Subject) -> Problems:
    release = subject.release
    yield from check_time_zone(("agent", "time_zone"), release.agent.time_zone)
    in_flows = visible_in_flows(subject)
    for name in release.flows:
        yield from _flow(subject, in_flows, name)
    yield from _unused_groups(subject)
    yield from _intents(subject)
    yield from _webhooks(subject, in_flows)
    for name, entity in release.entities.items():
        for at, words in _translations(("entities", name), entity):
            for index, source in enumerate(words.patterns):
                yield from _compiles((*at, "patterns", index), pattern, source)
    for name, playbook in release.playbooks.items():
        for index, handler in enumerate(playbook.handlers):
            visible = visible_in_handler(subject, name, handler)
            yield from _handler(subject, visible, ("playbooks", name, "handlers", index), handler)


def _flow(subject: Subject, visible: Visible, name: str) -> Problems:
    release, flow = subject.release, subject.release.flows[name]
    if name in release.playbooks:
        yield Problem("error", ("flows", name), f"A playbook is named `{name}` too.", "Rename one of them.")
    for key in flow.inputs:
        yield from _writable(subject, ("flows", name, "inputs", key), key, "warning")
    for page_name, page in {"": flow, **flow.pages}.items():
        yield from _page(subject, page_address(name, page_name), page, list(flow.route_groups))
    targets, steered = set(), False
    for at, fulfillment in everything_in(release, name):
        yield from _fulfillment(subject, visible, at, fulfillment)
        steered = steered or bool(fulfillment.webhook)
        if isinstance(fulfillment, Transition):
            targets.add(fulfillment.page)
            yield from _known(
                (*at, "page"), fulfillment.page, f"page of `{name}`", [*flow.pages, *SPECIAL_PAGES]
            )
            yield from _known((*at, "flow"), fulfillment.flow, "flow", subject.names("flows"))
            yield from _known((*at, "playbook"), fulfillment.playbook, "playbook", subject.names("playbooks"))
        if isinstance(fulfillment, Route):
            yield from _known((*at, "intent"), fulfillment.intent, "intent", subject.names("intents"))
            yield from _condition(visible, (*at, "when"), fulfillment.when)
            yield from _repeats(subject, at, fulfillment)
    for page_name in flow.pages:
        at = page_address(name, page_name)
        if page_name in ("", *SPECIAL_PAGES):
            yield Problem("error", at, f"`{page_name}` cannot be the name of a page.", "Rename the page.")
        elif page_name not in targets and not (steered or subject.unread):
            yield Problem(
                "warning", at, f"No route leads to the page `{page_name}`.", "Add one, or delete it."
            )


def _unused_groups(subject: Subject) -> Problems:
    release = subject.release
    included = {
        group_address(release, name, group)
        for name, flow in release.flows.items()
        for page in (flow, *flow.pages.values())
        for group in page.include
    }
    groups: list[Keys] = [("route_groups", group) for group in release.route_groups]
    for name, flow in release.flows.items():
        groups += [("flows", name, "route_groups", group) for group in flow.route_groups]
    for at in () if subject.unread else groups:
        if at not in included:
            message = f"No page includes the route group `{at[-1]}`."
            mend = f"Add `include: [{at[-1]}]`, or delete it."
            if len(at) == 2 and any(other[-1] == at[-1] for other in included):
                mend = "A flow's own group of this name is included in its place. Rename or delete one."
            yield Problem("warning", at, message, mend)


def _repeats(subject: Subject, at: Keys, route: Route) -> Problems:
    release, step = subject.release, route.tool
    actions = list(release.actions.get(WEBHOOK_TOOL + route.webhook, {}).values())
    if step and (action := release.action(step.name, step.action)):
        actions.append(action)
    stays = not (route.intent or route.set or route.page or route.end_flow or route.end_session)
    if stays and any(action.effect == "write" for action in actions):
        message = "This route makes a write and stays on its page, so it may write again on the next turn."
        yield Problem("warning", at, message, "Give it a `page`, or mark what it calls as `read_only`.")


def _page(subject: Subject, at: Keys, page: Page, own_groups: list[str]) -> Problems:
    for index, group in enumerate(page.include):
        yield from _known(
            (*at, "include", index), group, "route group", own_groups + subject.names("route_groups")
        )
    yield from _events(at, page.events)
    for name, field in page.form.items():
        here = (*at, "form", name)
        yield from _entity(subject, (*here, "entity"), field.entity)
        yield from _writable(subject, here, name)
        yield from _events(here, field.events)
        if field.required and field.default is not None:
            message = f"`{name}` is required, so its `default` is never used."
            yield Problem("warning", (*here, "default"), message, "Add `required: false`, or delete it.")
        if field.required and field.ask == Fulfillment() and page.entry == Fulfillment():
            yield Problem("warning", here, f"Nothing asks for `{name}`.", "Add `ask: {say: ...}`.")


def _events(at: Keys, events: Iterable[str]) -> Problems:
    for event in events:
        if event not in _EVENTS and re.match(r"(sys|webhook|flow)[.-]|no.(match|input)", event):
            yield Problem(
                "warning",
                (*at, "events", event),
                f"The engine never raises `{event}`.",
                suggest(event, _EVENTS),
            )


def _fulfillment(subject: Subject, visible: Visible, at: Keys, fulfillment: Fulfillment) -> Problems:
    yield from _response(subject, visible, at, fulfillment)
    yield from _known((*at, "webhook"), fulfillment.webhook, "webhook", subject.names("webhooks"))
    if step := fulfillment.tool:
        yield from _tool(subject, visible, (*at, "tool"), step)
        yield from _writable(subject, (*at, "tool", "result"), step.result)
        if any(action.runner == "client" for action in subject.release.actions.get(step.name, {}).values()):
            message = f"The client runs `{step.name}`, and a flow cannot wait for that."
            yield Problem("error", (*at, "tool"), message, "Call it from a playbook.")


def _response(subject: Subject, visible: Visible, at: Keys, response: Response) -> Problems:
    for target, value in response.set.items():
        yield from _writable(subject, (*at, "set", target), target)
        yield from _templates(visible, (*at, "set", target), value)
    yield from _messages(visible, (*at, "say"), response.say)


def _messages(visible: Visible, at: Keys, messages: Sequence[ResponseMessage]) -> Problems:
    for index, message in enumerate(messages):
        yield from _templates(visible, (*at, index), [message.text, message.payload])
        for number, case in enumerate(message.cases):
            yield from _condition(visible, (*at, index, "cases", number, "when"), case.when)
            yield from _messages(visible, (*at, index, "cases", number, "say"), case.say)


def _handler(subject: Subject, visible: Visible, at: Keys, handler: Handler) -> Problems:
    yield from _response(subject, visible, at, handler)
    yield from _condition(visible, (*at, "when"), handler.when)
    if (then := handler.then) is None:
        return
    yield from _templates(visible, (*at, "then"), [then.parameters, then.summary])
    if then.tool:
        yield from _tool(subject, visible, (*at, "then", "tool"), then.tool)
        for key in "parameters", "summary":
            if getattr(then, key):
                mend = "Write the tool's arguments under `tool: input:`, and delete this key."
                yield Problem("error", (*at, "then", key), f"`{key}` has no effect beside `tool`.", mend)
    named = {"TOOL": then.tool.name if then.tool else "", "PLAYBOOK": then.playbook, "FLOW": then.flow}
    for kind, name in named.items():
        if name and (kind, name) not in subject.release.playbooks[str(at[1])].references:
            mend = f"Mention `${{{kind}: {name}}}` in its steps."
            yield Problem("error", (*at, "then"), f"The playbook `{at[1]}` does not refer to `{name}`.", mend)


def _tool(subject: Subject, visible: Visible, at: Keys, call: ToolCall) -> Problems:
    yield from _known((*at, "name"), call.name, "tool", subject.names("tools"))
    yield from _templates(visible, (*at, "input"), call.input)
    if not (actions := subject.release.actions.get(call.name)):
        return
    if (action := subject.release.action(call.name, call.action)) is None:
        message = f"`{call.name}` has no action `{call.action}`." if call.action else "Name the action."
        yield Problem("error", (*at, "action"), message, suggest(call.action, actions))
        return
    for name in action.parameters.get("required", ()):
        if name not in call.input:
            yield Problem(
                "warning", at, f"`{action.name}` needs the argument `{name}`.", "Add it under `input`."
            )


def _translations(at: Keys, definition: Any) -> list[tuple[Keys, Any]]:
    return [
        (at, definition),
        *(((*at, "languages", tag), words) for tag, words in definition.languages.items()),
    ]


def _intents(subject: Subject) -> Problems:
    for name, intent in subject.release.intents.items():
        for key, parameter in intent.parameters.items():
            yield from _entity(subject, ("intents", name, "parameters", key), parameter.entity)
            yield from _writable(subject, ("intents", name, "parameters", key), key)
        for at, words in _translations(("intents", name), intent):
            for index, phrase in enumerate(words.phrases):
                for mark in MARK.finditer(phrase):
                    yield from _known(
                        (*at, "phrases", index), mark[2], f"parameter of `{name}`", intent.parameters
                    )


def _entity(subject: Subject, at: Keys, entity: str) -> Problems:
    known = [*subject.names("entities"), *SYSTEM_ENTITIES, *_FREE_TEXT]
    if entity.startswith("sys.") and entity not in known:
        meant = nearest(entity.removeprefix("sys."), (name.removeprefix("sys.") for name in SYSTEM_ENTITIES))
        mend = f"Did you mean `sys.{meant}`?" if meant else "List its values in a file in entities/."
        yield Problem("warning", at, f"`{entity}` is not recognised, so any answer is taken as typed.", mend)
    else:
        yield from _known(at, entity, "entity", known)


def _webhooks(subject: Subject, visible: Visible) -> Problems:
    for name, webhook in subject.release.webhooks.items():
        at = ("webhooks", name)
        if not isinstance(webhook.url, FromEnvironment) and not re.match(r"https?://[^/\s$]+", webhook.url):
            mend = "Write `url: https://HOST/PATH`, or `url: {env: NAME}`."
            yield Problem("error", (*at, "url"), "This is not an http or https URL.", mend)
        if flexible := webhook.flexible:
            yield from _templates(visible, (*at, "flexible"), [*flexible.path.split("?", 1), flexible.body])
            for target, path in flexible.set.items():
                yield from _writable(subject, (*at, "flexible", "set", target), target)
                yield from _compiles((*at, "flexible", "set", target), json_path, path)


def _known(at: Keys, name: str, kind: str, known: Iterable[str]) -> Problems:
    if name and name not in known:
        yield Problem("error", at, f"No {kind} is named `{name}`.", suggest(name, known))


def _writable(subject: Subject, at: Keys, target: str, severity: Any = "error") -> Problems:
    trusted = (name for name, parameter in subject.release.agent.parameters.items() if parameter.trusted)
    if is_among(session_name(target), trusted):
        message = f"`{target}` is trusted, so only the client application can set it."
        yield Problem(severity, at, message, "Use another name.")
    elif "$" in session_name(target).removeprefix(LOCAL):
        yield Problem("error", at, f"`{target}` cannot be set.", "Write a parameter's name, or `$flow.NAME`.")


def _compiles(at: Keys, compiler: Any, source: str) -> Problems:
    try:
        compiler(source)
    except ValueError as error:
        yield Problem("error", at, f"{error}.")


def _condition(visible: Visible, at: Keys, source: str) -> Problems:
    yield from check_condition(at, source)
    yield from unseen_in_condition(visible, at, source)


def _templates(visible: Visible, at: Keys, value: Any) -> Problems:
    yield from check_templates(at, value)
    yield from unseen_in_templates(visible, at, value)


def check_condition(at: Keys, source: str) -> Problems:
    try:
        root = parse(source).root
    except ExpressionError as error:
        yield Problem.of(error, "error", at)
        return
    for word in _bare_subjects(root):
        mend = f"A session parameter is `$session.params.{word}`."
        yield Problem("error", at, f"`{word}` is plain text here, so the condition never changes.", mend)


def _bare_subjects(node: Constant | Lookup | Operation) -> Iterator[str]:
    """Bare words that are tested, or compared with nothing that varies."""
    if isinstance(node, Lookup) and node.bare:
        yield node.text
    elif isinstance(node, Operation):
        fixed = all(
            isinstance(each, Constant) or (isinstance(each, Lookup) and each.bare) for each in node.operands
        )
        if node.operator in ("all", "any", "negation"):
            for operand in node.operands:
                yield from _bare_subjects(operand)
        elif fixed and not node.operator[0].isalpha():
            yield from _bare_subjects(node.operands[0])


def check_templates(at: Keys, value: Any) -> Problems:
    if isinstance(value, str):
        try:
            parts_of(value)
        except ExpressionError as error:
            yield Problem.of(error, "error", at)
    elif isinstance(value, list | Mapping):
        for item in value.values() if isinstance(value, Mapping) else value:
            yield from check_templates(at, item)
