"""The methods that we serve, once each for both transports and all versions. Any other is UNIMPLEMENTED."""

from collections.abc import Callable
from functools import partial
from typing import Any, Literal, NamedTuple

from playcall.dialogflow import analyze, assistant, sessions
from playcall.dialogflow import answer_records as records
from playcall.dialogflow import conversations as v2
from playcall.dialogflow.names import ANSWER_RECORD, CONVERSATION, PARTICIPANT, PROJECT, SESSION


class Binding(NamedTuple):
    """A REST route: `/VERSION/` + the resource's name + `suffix`."""

    verb: str
    field: str
    """The field of the request that the name goes into."""
    name: str
    suffix: str = ""
    body: str = ""
    """The field that the body goes into, or `*` for the request itself."""


class Method(NamedTuple):
    service: str
    name: str
    run: Callable[..., Any]
    """Takes the caller's `Playcall` and the request, or the requests of a stream."""
    request: str
    response: str
    rest: Binding | None
    streams: Literal["", "responses", "both"] = ""

    @property
    def versions(self) -> tuple[str, ...]:
        if self.name == "GetAnswerRecord":
            return ("v2beta1",)
        return ("v3", "v3beta1") if self.service == "Sessions" else ("v2", "v2beta1")

    def path(self, version: str) -> str:
        """Its name in gRPC."""
        product = "dialogflow.cx" if self.service == "Sessions" else "dialogflow"
        return f"/google.cloud.{product}.{version}.{self.service}/{self.name}"


def _unary(service: str, run: Callable[..., Any], *rest: str) -> Method:
    """As in Google's standard methods, the function is named after its method, and most give their resource."""
    verb, *resource = run.__name__.title().split("_")
    name = verb + "".join(resource)
    response = "".join(resource) if verb in ("Create", "Get", "Update", "Complete") else f"{name}Response"
    return Method(service, name, run, f"{name}Request", response, Binding(*rest))


_sessions, _conversations, _participants, _records = (
    partial(_unary, service) for service in ("Sessions", "Conversations", "Participants", "AnswerRecords")
)
_DETECT = _sessions(sessions.detect_intent, "POST", "session", SESSION, ":detectIntent", "*")
_ASK = "StreamingReactiveCompanionSuggestions"

METHODS = (
    _DETECT,
    _DETECT._replace(
        name="ServerStreamingDetectIntent",
        run=sessions.stream_detect_intent,
        rest=Binding("POST", "session", SESSION, ":serverStreamingDetectIntent", "*"),
        streams="responses",
    ),
    _conversations(v2.create_conversation, "POST", "parent", PROJECT, "/conversations", "conversation"),
    _conversations(v2.get_conversation, "GET", "name", CONVERSATION),
    _conversations(v2.list_conversations, "GET", "parent", PROJECT, "/conversations"),
    _conversations(v2.complete_conversation, "POST", "name", CONVERSATION, ":complete", "*"),
    _conversations(v2.list_messages, "GET", "parent", CONVERSATION, "/messages"),
    _participants(v2.create_participant, "POST", "parent", CONVERSATION, "/participants", "participant"),
    _participants(v2.get_participant, "GET", "name", PARTICIPANT),
    _participants(v2.list_participants, "GET", "parent", CONVERSATION, "/participants"),
    _participants(analyze.analyze_content, "POST", "participant", PARTICIPANT, ":analyzeContent", "*"),
    Method("Participants", _ASK, assistant.converse, f"{_ASK}Request", f"{_ASK}Response", None, "both"),
    _records(records.get_answer_record, "GET", "name", ANSWER_RECORD),
    _records(records.list_answer_records, "GET", "parent", PROJECT, "/answerRecords"),
    _records(records.update_answer_record, "PATCH", "answer_record.name", ANSWER_RECORD, "", "answer_record"),
)
