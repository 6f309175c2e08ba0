"""Runs a flow until it needs something from outside.

The order is Dialogflow's. On each turn: the first intent route that fits (the page's, then the flow's), then
every condition route of the page that holds, then a no-match or no-input handler, then the form's next
question. Going to a page drops what was left to do. Running a flow or playbook keeps it for the return.
"""

from collections.abc import Iterable, Sequence
from typing import Any, assert_never

import msgspec
from msgspec.structs import replace

from playcall.core.expressions.language import holds
from playcall.playbooks.definitions.base import State
from playcall.playbooks.definitions.flow import (
    CURRENT_PAGE,
    PREVIOUS_PAGE,
    SPECIAL_PAGES,
    START_PAGE,
    Fulfillment,
    Page,
    Transition,
)
from playcall.playbooks.flows import webhooks
from playcall.playbooks.flows.addresses import fetch, intent_routes, page_address, routes_of
from playcall.playbooks.flows.context import FlowContext, FlowSession, arguments_of, is_among
from playcall.playbooks.flows.records import (
    NO_INPUT,
    Address,
    AwaitTurn,
    CalleeReturned,
    EndFlow,
    FlowInput,
    FlowPosition,
    FlowProgress,
    FlowRequest,
    FlowStarted,
    FlowTask,
    FlowToolCall,
    HandedBack,
    NluRequest,
    NluResult,
    RunCallee,
    Slot,
    ToolReturned,
    TurnReceived,
)

NO_MATCH = "sys.no-match"
INVALID = "sys.invalid-parameter"
ENDINGS = {
    State.CANCELLED: "flow.cancelled",
    State.FAILED: "flow.failed",
    State.ESCALATED: "flow.failed.human-escalation",
}
_ASIDE = "aside"
"""Marks a text that was not said to this flow, and is searched for an intent alone."""
_CONDITIONS, _ASK, _LISTEN = FlowTask(do="conditions"), FlowTask(do="ask"), FlowTask(do="listen")


def advance(
    position: FlowPosition, given: FlowInput, context: FlowContext, heard: Sequence[NluResult] = ()
) -> FlowProgress:
    """A flow starts at `FlowPosition(flow=name)`, with `FlowStarted`. `heard` answers each `NluRequest`, in order."""
    if position.turn != context.turn:
        position = replace(position, turn=context.turn, heard=NluResult(), updated=(), steps=0)
    run = _Run(position, context, list(heard))
    need = run.take(given)
    while need is None:
        need = run.work(run.agenda.pop(0))
    session = run.session
    position = replace(run.position, agenda=tuple(run.agenda), local=session.local)
    return FlowProgress(position=position, need=need, changes=session.changes, said=tuple(session.said))


class _Run:
    """Each method returns what the flow needs, or None to carry on with the agenda."""

    def __init__(self, position: FlowPosition, context: FlowContext, heard: list[NluResult]) -> None:
        self.heard = heard
        self.position, self.context, self.release = position, context, context.release
        self.flow = self.release.flows[position.flow]
        self.agenda = list(position.agenda)
        self.session = FlowSession(context, position.local)

    @property
    def here(self) -> Address:
        return page_address(self.position.flow, self.position.page)

    @property
    def page(self) -> Page:
        return self.flow.pages[self.position.page] if self.position.page else self.flow

    @property
    def asked(self) -> str | None:
        empty = (name for name in self.page.form if self.session.get(name) is None)
        return next((name for name in empty if self.page.form[name].required), None)

    def update(self, **changes: Any) -> None:
        self.position = replace(self.position, **changes)

    def refresh_scope(self) -> None:
        """Brings `$page` and `$intent` up to date."""
        heard, values = self.position.heard, self.session.values
        form = {name: self.session.get(name) for name in self.page.form}
        values["page"] = {"params": form | {"status": None if self.asked else "FINAL"}}
        values["intent"] = {"name": heard.intent or None, "params": msgspec.to_builtins(heard.mentions)}
        for name in form:
            values[f"$page.params.{name}.status"] = "UPDATED" if name in self.position.updated else None

    def take(self, given: FlowInput) -> FlowRequest | None:
        self.refresh_scope()
        match given:
            case FlowStarted():
                return self.begin(given)
            case TurnReceived():
                self.agenda = self.plan_turn()
                return None
            case HandedBack():
                # The target beside a handoff has waited until now.
                self.agenda = [
                    *(task for task in self.agenda[:1] if task.do == "go" and not task.name),
                    _ASK,
                ]
                self.update(no_matches=0, no_inputs=0)
                return None
            case ToolReturned():
                return self.use_result(self.agenda.pop(0), given)
            case CalleeReturned():
                return self.resume(self.agenda.pop(0), given)
        assert_never(given)

    def work(self, task: FlowTask) -> FlowRequest | None:
        self.refresh_scope()
        match task.do:
            case "understand":
                return self.understand(task)
            case "conditions":
                routes = routes_of(self.release, self.position.flow, self.position.page)
                self.agenda[:0] = [FlowTask(do="route", at=at) for at, route in routes if not route.intent]
            case "route":
                if holds(fetch(self.release, task.at).when, self.session.scope):
                    return self.fulfil(task.at)
            case "event":
                return self.raise_event(task.name)
            case "tool" | "webhook":
                return self.call(task)
            case "say":
                return self.speak(fetch(self.release, task.at))
            case "go":
                return self.go(fetch(self.release, task.at), task.at)
            case "ask":
                self.agenda = [_LISTEN]
                return self.fulfil((*self.here, "form", self.asked, "ask")) if self.asked else None
            case "listen":
                return AwaitTurn()
        return None

    def begin(self, given: FlowStarted) -> FlowRequest | None:
        for name, value in given.inputs.items():
            self.session.put(name, value)
        if given.heard is not None:
            self.update(heard=given.heard)
            route = self.intent_route(given.heard.intent)
            return self.enter("", *([FlowTask(do="route", at=route)] if route else []))
        if self.context.event:
            return self.enter("", FlowTask(do="event", name=self.context.event))
        # The text fills no form, and a greeting takes the place of a no-match.
        greets = self.flow.form or self.flow.entry != Fulfillment() or not self.context.text
        return self.enter("", FlowTask(do="understand", name=_ASIDE if greets else ""))

    def plan_turn(self) -> list[FlowTask]:
        text, event = self.context.text.strip(), self.context.event
        if event.startswith(NO_INPUT) or not (text or event):
            return [_CONDITIONS, FlowTask(do="event", name=NO_INPUT), _ASK]
        return [FlowTask(do="event", name=event) if event else FlowTask(do="understand"), _CONDITIONS, _ASK]

    def enter(self, page: str, *first: FlowTask) -> FlowRequest | None:
        self.update(page=page, previous=self.position.page, no_matches=0, no_inputs=0)
        for name, field in self.page.form.items():
            if self.session.get(name) is None and not field.required:
                self.session.put(name, field.default)
        self.agenda = [*first, _CONDITIONS, _ASK]
        return self.fulfil((*self.here, "entry"))

    def understand(self, task: FlowTask) -> FlowRequest | None:
        """`task.at` is the route whose playbook was cancelled, if that is why."""
        routes = intent_routes(self.release, self.position.flow, self.position.page)
        empty = {
            name: Slot(name=name, entity=field.entity, is_list=field.is_list)
            for name, field in self.page.form.items()
            if self.session.get(name) in (None, field.default) and not task.name
        }
        intents = tuple(dict.fromkeys(route.intent for at, route in routes if at != task.at))
        if not (self.context.text.strip() and (intents or empty)):
            return self.hear(task, NluResult())
        if self.heard:
            return self.hear(task, self.heard.pop(0))
        return NluRequest(
            text=self.context.text,
            intents=intents,
            threshold=self.flow.threshold,
            asked=empty.pop(self.asked or "", None),
            others=tuple(empty.values()),
        )

    def intent_route(self, intent: str) -> Address | None:
        self.refresh_scope()
        routes = intent_routes(self.release, self.position.flow, self.position.page)
        scope = self.session.scope
        return next((at for at, route in routes if route.intent == intent and holds(route.when, scope)), None)

    def hear(self, task: FlowTask, heard: NluResult) -> FlowRequest | None:
        names = tuple(name for name in heard.mentions if not is_among(name, self.context.trusted))
        before = {name: self.session.get(name) for name in names}
        for name in names:
            self.session.put(name, heard.mentions[name].resolved)
        self.update(heard=heard, updated=names)
        route = self.intent_route(heard.intent)
        if route or (names and not heard.intent):
            self.update(no_matches=0, no_inputs=0)
            self.agenda = [_ASK] if task.at else self.agenda
            return self.fulfil(route) if route else None
        for name, value in before.items():
            self.session.put(name, value)
        self.update(heard=NluResult(), updated=())
        if task.name == _ASIDE:
            return self.divert(["playbook.cancelled"], None) if task.at else None
        self.agenda = [_CONDITIONS, FlowTask(do="event", name=NO_MATCH), _ASK]
        return None

    def handler(self, events: Iterable[str]) -> Address | None:
        """The field's, then the page's, then the flow's."""
        scopes = [self.here, page_address(self.position.flow, "")]
        if self.asked:
            scopes.insert(0, (*self.here, "form", self.asked))
        found = (
            (*at, "events", event)
            for at in scopes
            for event in events
            if event in fetch(self.release, at).events
        )
        return next(found, None)

    def raise_event(self, event: str) -> FlowRequest | None:
        events = [event]
        if event in (NO_MATCH, NO_INPUT):
            counter = "no_matches" if event == NO_MATCH else "no_inputs"
            count = getattr(self.position, counter) + 1
            self.update(**{counter: count})
            events = [f"{event}-{count}", f"{event}-default"]
        if (at := self.handler(events)) is None:
            return None
        if at[:-2] == (*self.here, "form", self.asked):
            # A reprompt takes the place of the question.
            self.agenda = [_LISTEN if task == _ASK else task for task in self.agenda]
        return self.fulfil(at)

    def fulfil(self, at: Address) -> FlowRequest | None:
        fulfillment: Fulfillment = fetch(self.release, at)
        limit = self.release.agent.limits.steps_per_turn
        if isinstance(fulfillment, Transition):
            self.update(steps=self.position.steps + 1)
            if self.position.steps > limit:
                return self.end(State.ESCALATED, f"took more than {limit} routes in one turn", session=True)
            self.agenda.insert(0, FlowTask(do="go", at=at))
        self.refresh_scope()
        self.session.preset(fulfillment.set)
        webhook = self.release.webhooks.get(fulfillment.webhook)
        self.agenda.insert(0, FlowTask(do="webhook" if webhook and not webhook.disabled else "say", at=at))
        if fulfillment.tool:
            self.agenda.insert(0, FlowTask(do="tool", at=at))
        return None

    def speak(self, fulfillment: Fulfillment) -> FlowRequest | None:
        self.session.say(fulfillment.say)
        return (
            None if fulfillment.handoff is None else self.hand_off(fulfillment.handoff, bool(fulfillment.say))
        )

    def hand_off(self, reason: str, notified: bool) -> EndFlow:
        end = self.end(State.ESCALATED, f"handed off: {reason}" if reason else "handed off", session=True)
        return replace(end, notified=notified)

    def call(self, task: FlowTask) -> FlowRequest | None:
        fulfillment: Fulfillment = fetch(self.release, task.at)
        self.agenda.insert(0, task)
        if task.do == "tool" and (step := fulfillment.tool):
            arguments = arguments_of(step.input, self.session.scope)
            action = self.release.action(step.name, step.action)
            assert action is not None, "the release has been checked"
            return FlowToolCall(tool=step.name, action=action.name, arguments=arguments)
        if flexible := self.release.webhooks[fulfillment.webhook].flexible:
            try:
                request = webhooks.flexible_request(flexible, self.session)
            except ValueError as error:
                return self.use_result(self.agenda.pop(0), ToolReturned(error=str(error)))
        else:
            request = webhooks.standard_request(self.session, self.position, self.page, fulfillment.tag)
        return FlowToolCall(
            tool=webhooks.WEBHOOK_TOOL + fulfillment.webhook,
            action=webhooks.WEBHOOK_ACTION,
            arguments=request,
        )

    def use_result(self, task: FlowTask, result: ToolReturned) -> FlowRequest | None:
        fulfillment: Fulfillment = fetch(self.release, task.at)
        if task.do == "tool" and (step := fulfillment.tool):
            if result.error is not None:
                return self.fail(["tool.error"], f"could not use the tool {step.name}: {result.error}")
            if step.result:
                self.session.put(step.result, result.output)
            return None
        problem = f"could not use the webhook {fulfillment.webhook}"
        if result.error is not None:
            return self.fail(webhooks.error_events(result.error), f"{problem}: {result.error}")
        if flexible := self.release.webhooks[fulfillment.webhook].flexible:
            for name, value in webhooks.flexible_response(flexible, result.output).items():
                self.session.put(name, value)
            return self.speak(fulfillment)
        try:
            response = webhooks.WebhookResponse.of(result.output)
        except msgspec.ValidationError as error:
            return self.fail(["webhook.error"], f"{problem}: its answer is no WebhookResponse: {error}")
        target = response.transition(self.release.agent.dialogflow_ids, self.position.flow)
        if target and (
            target.page not in ("", *SPECIAL_PAGES, *self.flow.pages)
            or target.flow not in ("", *self.release.flows)
        ):
            return self.fail(["webhook.error"], f"{problem}: `{target.page or target.flow}` does not exist")
        return self.apply_response(response, fulfillment, target)

    def apply_response(
        self, response: webhooks.WebhookResponse, fulfillment: Fulfillment, target: Transition | None
    ) -> FlowRequest | None:
        for name, value in response.changes.items():
            self.session.put(name, value)
        self.refresh_scope()
        if not (response.replaces or response.invalid):
            self.session.say(fulfillment.say)
        self.session.said += (said := response.said(self.session))
        if response.hands_off or fulfillment.handoff is not None:
            return self.hand_off(fulfillment.handoff or "", bool(fulfillment.say or said))
        if target:
            self.agenda = [_ASK]
            return self.go(target, self.here)
        if response.invalid:
            self.agenda = [FlowTask(do="event", name=INVALID), _ASK]
        return None

    def fail(self, events: list[str], problem: str) -> FlowRequest | None:
        return self.divert(events, self.end(State.FAILED, problem))

    def divert(self, events: list[str], unhandled: EndFlow | None) -> FlowRequest | None:
        """What was to follow a call takes its success for granted, so a handler runs in its place."""
        at = self.handler(events)
        if at or unhandled:
            self.agenda = [_ASK]
        return self.fulfil(at) if at else unhandled

    def go(self, target: Transition, at: Address) -> FlowRequest | None:
        if target.page or target.flow == self.position.flow:
            symbols = {
                START_PAGE: "",
                CURRENT_PAGE: self.position.page,
                PREVIOUS_PAGE: self.position.previous,
            }
            return self.enter(symbols.get(target.page, target.page))
        if target.end_flow or target.end_session:
            return self.end(State(target.end_flow or "OK"), session=target.end_session)
        if (callee := target.flow or target.playbook) in self.context.callers:
            return replace(self.end(State.OK), back_to=callee)
        if target.flow:
            self.agenda.insert(0, FlowTask(do="go", at=at, name="FLOW"))
            return RunCallee(kind="FLOW", name=target.flow, heard=self.position.heard)
        if target.playbook:
            self.agenda.insert(0, FlowTask(do="go", at=at, name="PLAYBOOK"))
            inputs = self.values_of(self.release.playbooks[target.playbook].inputs)
            return RunCallee(kind="PLAYBOOK", name=target.playbook, inputs=inputs)
        return None

    def resume(self, task: FlowTask, returned: CalleeReturned) -> FlowRequest | None:
        if returned.back_to:
            # Going back to a flow that is open would otherwise deepen the stack on every round of a menu.
            arrived = returned.back_to == self.position.flow
            return self.enter("") if arrived else replace(self.end(State.OK), back_to=returned.back_to)
        for name, value in returned.outputs.items():
            self.session.put(name, value)
        if returned.state == State.OK:
            return None
        if returned.state == State.CANCELLED and task.name == "PLAYBOOK":
            return self.understand(FlowTask(do="understand", name=_ASIDE, at=task.at))
        unhandled = (
            None
            if returned.state == State.CANCELLED
            else EndFlow(state=returned.state, reason=returned.reason)
        )
        return self.divert([ENDINGS[returned.state]], unhandled)

    def values_of(self, names: Iterable[str]) -> dict[str, Any]:
        found = {name: self.session.local.get(name, self.session.get(name)) for name in names}
        return {name: value for name, value in found.items() if value is not None}

    def end(self, state: State, what: str = "", *, session: bool = False) -> EndFlow:
        where = f"The flow {self.position.flow}" + (
            f", on page {self.position.page}," if self.position.page else ""
        )
        reason = f"{where} {what or f'ended {state}'}"
        return EndFlow(state=state, outputs=self.values_of(self.flow.outputs), reason=reason, session=session)
