"""Webhook requests and responses. To the engine, a webhook is a tool with one action."""

import re
from collections.abc import Mapping
from typing import Any, Literal
from urllib.parse import quote

import msgspec

from playcall.core.expressions.functions import json_path
from playcall.core.expressions.templates import render, resolve
from playcall.core.messages import Message
from playcall.playbooks.definitions.flow import START_PAGE, Page, Transition
from playcall.playbooks.definitions.webhook import Flexible, Webhook
from playcall.playbooks.flows.context import FlowSession
from playcall.playbooks.flows.records import FlowPosition
from playcall.playbooks.release import WEBHOOK_TOOL as WEBHOOK_TOOL
from playcall.playbooks.release import Action

WEBHOOK_ACTION = "call"
AGENT_PATH = "projects/playcall/locations/global/agents/playcall"
ERROR_EVENTS = {
    "400": "bad-request",
    "401": "rejected",
    "403": "rejected",
    "404": "not-found",
    "503": "unavailable",
}
_ENDS: dict[str, Literal["OK", "CANCELLED", "FAILED", "ESCALATED"]] = {
    "END_FLOW": "OK",
    "END_FLOW_WITH_CANCELLATION": "CANCELLED",
    "END_FLOW_WITH_FAILURE": "FAILED",
    "END_FLOW_WITH_HUMAN_ESCALATION": "ESCALATED",
}


def webhook_action(name: str, webhook: Webhook) -> Action:
    return Action(
        tool=WEBHOOK_TOOL + name,
        name=WEBHOOK_ACTION,
        description=webhook.description,
        parameters={"type": "object"},
        effect="read" if webhook.read_only else "write",
        timeout=webhook.timeout,
        guards=webhook.guards,
    )


def error_events(error: str) -> list[str]:
    """The events that may handle a failed call, the most exact first."""
    kind = ERROR_EVENTS.get(error[:3])
    if kind is None and "timed out" in error:
        kind = "timeout"
    return [f"webhook.error.{kind}", "webhook.error"] if kind else ["webhook.error"]


def _segment(value: str) -> str:
    if re.search(r"^$|(^|[/\\])\.\.?([/\\;]|$)", value):
        raise ValueError("a value in its path is empty, or would lead to another path")
    return quote(value, safe="")


def flexible_request(flexible: Flexible, session: FlowSession) -> dict[str, Any]:
    """Raises `ValueError`."""
    path, mark, query = flexible.path.partition("?")
    query = render(query, session.scope, lambda value: quote(value, safe=""))
    return {
        "path": render(path, session.scope, _segment) + mark + query,
        "body": resolve(flexible.body, session.scope),
    }


def flexible_response(flexible: Flexible, output: Any) -> dict[str, Any]:
    return {name: json_path(path)(output) for name, path in flexible.set.items()}


def standard_request(session: FlowSession, position: FlowPosition, page: Page, tag: str) -> dict[str, Any]:
    """Dialogflow's WebhookRequest, without `sessionInfo`, which is added as it is sent."""
    context, heard = session.context, position.heard
    fields = [
        {"displayName": name, "required": field.required, "state": "EMPTY"}
        | ({} if (value := session.get(name)) is None else {"state": "FILLED", "value": value})
        | ({"justCollected": True} if name in position.updated else {})
        for name, field in page.form.items()
    ]
    request: dict[str, Any] = {
        "detectIntentResponseId": context.turn,
        "languageCode": context.language,
        "fulfillmentInfo": {"tag": tag},
        "pageInfo": {
            "currentPage": f"{AGENT_PATH}/flows/{position.flow}/pages/{position.page or START_PAGE}",
            "displayName": position.page or "Start Page",
            "formInfo": {"parameterInfo": fields},
        },
    } | ({"triggerEvent": context.event} if context.event else {"text": context.text})
    if heard.intent:
        request["intentInfo"] = {
            "lastMatchedIntent": f"{AGENT_PATH}/intents/{heard.intent}",
            "displayName": heard.intent,
            "confidence": heard.confidence,
            "parameters": {
                name: {"originalValue": mention.original, "resolvedValue": mention.resolved}
                for name, mention in heard.mentions.items()
            },
        }
    if isinstance(context.payload, dict):
        request["payload"] = context.payload
    return request


class _Part(msgspec.Struct, rename="camel"):
    """Fields that are not declared are ignored, as Dialogflow does."""


class _Text(_Part):
    text: list[str] = []


class _Message(_Part):
    text: _Text | None = None
    payload: dict[str, Any] | None = None
    live_agent_handoff: dict[str, Any] | None = None


class _Fulfillment(_Part):
    messages: list[_Message] = []
    merge_behavior: str | int = ""


class _Field(_Part):
    display_name: str = ""
    state: str | int = ""
    value: Any = None


class _Form(_Part):
    parameter_info: list[_Field] = []


class _PageInfo(_Part):
    form_info: _Form = msgspec.field(default_factory=_Form)


class _SessionInfo(_Part):
    parameters: dict[str, Any] = {}


class WebhookResponse(_Part):
    fulfillment_response: _Fulfillment = msgspec.field(default_factory=_Fulfillment)
    page_info: _PageInfo = msgspec.field(default_factory=_PageInfo)
    session_info: _SessionInfo = msgspec.field(default_factory=_SessionInfo)
    payload: dict[str, Any] | None = None
    target_page: str = ""
    target_flow: str = ""

    @classmethod
    def of(cls, output: Any) -> "WebhookResponse":
        """Raises `msgspec.ValidationError`."""
        return msgspec.convert({} if output in (None, "") else _tidy(output), cls)

    @property
    def invalid(self) -> list[str]:
        fields = self.page_info.form_info.parameter_info
        return [field.display_name for field in fields if field.state in ("INVALID", 2)]

    @property
    def changes(self) -> dict[str, Any]:
        fields = self.page_info.form_info.parameter_info
        filled = {field.display_name: field.value for field in fields if field.value is not None}
        return filled | self.session_info.parameters | dict.fromkeys(self.invalid)

    @property
    def replaces(self) -> bool:
        return self.fulfillment_response.merge_behavior in ("REPLACE", 2)

    @property
    def hands_off(self) -> bool:
        return any(message.live_agent_handoff is not None for message in self.fulfillment_response.messages)

    def said(self, session: FlowSession) -> list[Message]:
        """The response's messages, unchanged: they are not rendered as templates."""
        return [
            Message(text=session.scope.random.choice(texts) if texts else "", payload=message.payload)
            for message in self.fulfillment_response.messages
            if (texts := list(filter(None, message.text.text)) if message.text else []) or message.payload
        ]

    def transition(self, ids: Mapping[str, str], current_flow: str) -> Transition | None:
        """A webhook that was written for Dialogflow names its target by id."""
        page, flow = self.target_page.rpartition("/pages/")[2], self.target_flow.rpartition("/flows/")[2]
        page = ids.get(page, page).removeprefix(f"flows/{current_flow}/pages/")
        flow = (ids.get(f"flows/{flow}") or ids.get(flow, flow)).removeprefix("flows/")
        if page == "END_SESSION":
            return Transition(end_session=True)
        if page in _ENDS:
            return Transition(end_flow=_ENDS[page])
        return Transition(page=page) if page else Transition(flow=flow) if flow else None


def _tidy(value: Any) -> Any:
    """Protobuf's JSON allows snake_case for any field, and null for one that is left out."""
    if isinstance(value, list):
        return [_tidy(item) for item in value]
    if not isinstance(value, dict):
        return value
    return {
        re.sub("_([a-z])", lambda found: found[1].upper(), key): (
            item if key in ("parameters", "payload", "value") else _tidy(item)
        )
        for key, item in value.items()
        if item is not None
    }
