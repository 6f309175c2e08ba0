"""The methods that we serve, once each for both transports and all versions. Any other is UNIMPLEMENTED."""

from collections.abc import Callable
from typing import Any, Literal, NamedTuple

from playcall.dialogflow import analyze, answer_records, assistant, conversations, sessions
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
    response: str
    rest: Binding | None
    streams: Literal["", "responses", "both"] = ""
    request_name: str = ""
    only: str = ""
    """The one version that has it."""

    @property
    def request(self) -> str:
        return self.request_name or f"{self.name}Request"

    @property
    def versions(self) -> tuple[str, ...]:
        if self.only:
            return (self.only,)
        return ("v3", "v3beta1") if self.service == "Sessions" else ("v2", "v2beta1")

    def path(self, version: str) -> str:
        """Its name in gRPC."""
        product = "dialogflow.cx" if self.service == "Sessions" else "dialogflow"
        return f"/google.cloud.{product}.{version}.{self.service}/{self.name}"


METHODS = (
    Method(
        "Sessions",
        "DetectIntent",
        sessions.detect_intent,
        "DetectIntentResponse",
        Binding("POST", "session", SESSION, ":detectIntent", "*"),
    ),
    Method(
        "Sessions",
        "ServerStreamingDetectIntent",
        sessions.stream_detect_intent,
        "DetectIntentResponse",
        Binding("POST", "session", SESSION, ":serverStreamingDetectIntent", "*"),
        streams="responses",
        request_name="DetectIntentRequest",
    ),
    Method(
        "Conversations",
        "CreateConversation",
        conversations.create_conversation,
        "Conversation",
        Binding("POST", "parent", PROJECT, "/conversations", "conversation"),
    ),
    Method(
        "Conversations",
        "GetConversation",
        conversations.get_conversation,
        "Conversation",
        Binding("GET", "name", CONVERSATION),
    ),
    Method(
        "Conversations",
        "ListConversations",
        conversations.list_conversations,
        "ListConversationsResponse",
        Binding("GET", "parent", PROJECT, "/conversations"),
    ),
    Method(
        "Conversations",
        "CompleteConversation",
        conversations.complete_conversation,
        "Conversation",
        Binding("POST", "name", CONVERSATION, ":complete", "*"),
    ),
    Method(
        "Conversations",
        "ListMessages",
        conversations.list_messages,
        "ListMessagesResponse",
        Binding("GET", "parent", CONVERSATION, "/messages"),
    ),
    Method(
        "Participants",
        "CreateParticipant",
        conversations.create_participant,
        "Participant",
        Binding("POST", "parent", CONVERSATION, "/participants", "participant"),
    ),
    Method(
        "Participants",
        "GetParticipant",
        conversations.get_participant,
        "Participant",
        Binding("GET", "name", PARTICIPANT),
    ),
    Method(
        "Participants",
        "ListParticipants",
        conversations.list_participants,
        "ListParticipantsResponse",
        Binding("GET", "parent", CONVERSATION, "/participants"),
    ),
    Method(
        "Participants",
        "AnalyzeContent",
        analyze.analyze_content,
        "AnalyzeContentResponse",
        Binding("POST", "participant", PARTICIPANT, ":analyzeContent", "*"),
    ),
    Method(
        "Participants",
        "StreamingReactiveCompanionSuggestions",
        assistant.converse,
        "StreamingReactiveCompanionSuggestionsResponse",
        None,
        streams="both",
    ),
    Method(
        "AnswerRecords",
        "GetAnswerRecord",
        answer_records.get_answer_record,
        "AnswerRecord",
        Binding("GET", "name", ANSWER_RECORD),
        only="v2beta1",
    ),
    Method(
        "AnswerRecords",
        "ListAnswerRecords",
        answer_records.list_answer_records,
        "ListAnswerRecordsResponse",
        Binding("GET", "parent", PROJECT, "/answerRecords"),
    ),
    Method(
        "AnswerRecords",
        "UpdateAnswerRecord",
        answer_records.update_answer_record,
        "AnswerRecord",
        Binding("PATCH", "answer_record.name", ANSWER_RECORD, body="answer_record"),
    ),
)
