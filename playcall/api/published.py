"""Which fields of the engine's records the HTTP API gives. A route that returns `Public[Record]` shows only these.

Each field's type and description come from the record, so the OpenAPI description follows the code.
"""

import ast
import inspect
import operator
import sys
from functools import cache, reduce
from itertools import pairwise
from types import GenericAlias, UnionType
from typing import Annotated, Any, Literal, NamedTuple, TypeVar, Union, get_args, get_origin, get_type_hints

from pydantic import BaseModel, ConfigDict, Field, GetPydanticSchema, computed_field, create_model

from playcall.api.bodies import FeedbackIn, Out
from playcall.core.messages import Buttons, File, Message
from playcall.engine.companion import records as companion
from playcall.engine.records.effects import ToolResult
from playcall.engine.records.requests import ClientCall, Event, Owner, Reply
from playcall.engine.records.state import Write
from playcall.engine.tickets.changes import OpenPlaybook, OpenWait
from playcall.gateway.admin.search import Page
from playcall.gateway.admin.tokens import Token
from playcall.gateway.auth.keys import NewKey
from playcall.gateway.auth.permissions import Role
from playcall.gateway.desk.staff import QueueLoad
from playcall.playbooks.moves import UseTool
from playcall.store import ticket_views
from playcall.store.access.credentials import Key
from playcall.store.desk.people import Person
from playcall.store.journal.conversations import Conversation, TranscriptMessage
from playcall.store.outbox import Delivery
from playcall.store.search.index import ListedConversation

T = TypeVar("T")


class Schema(NamedTuple):
    name: str
    """Its name in the OpenAPI description. Generated clients use it, so it stays when the record is renamed."""
    fields: str
    """`type` is the record's tag."""
    base: type[BaseModel] = Out
    """Has the fields that differ from the record's."""


class _WithOwner(Out):
    owner: Owner
    """Who has the conversation now. Nobody has a closed one."""

    @computed_field  # type: ignore[prop-decorator]
    @property
    def end_interaction(self) -> bool:
        """The automated conversation is over."""
        return self.owner != "bot"


class _WithRoles(Out):
    roles: list[Role]


_LEFT_OUT_IF = {"payload": lambda value: value is None, "parts": operator.not_}
_MESSAGE = "text payload parts by"
_PROGRESS = "id state playbooks parameters tool_call"
_SUMMARY = "agent release started_at updated_at"
_KEY = "id name queues skills status created_at created_by expires_at revoked_at revoked_by"
_TICKET = (
    "id conversation agent cause queue state holder priority skills reason summary language "
    "opened_at updated_at overdue due unanswered ending stranded erased"
)

SCHEMAS: dict[type, Schema] = {
    # Conversations
    File: Schema("FileOut", "type url name media_type"),
    Buttons: Schema("ButtonsOut", "type choices"),
    Message: Schema("MessageOut", _MESSAGE),
    TranscriptMessage: Schema("LineOut", f"{_MESSAGE} cursor at turn unasked"),
    ClientCall: Schema("ToolCallOut", "id tool action input deadline"),
    Reply: Schema("ReplyOut", f"{_PROGRESS} messages", _WithOwner),
    Conversation: Schema("ConversationOut", f"{_PROGRESS} {_SUMMARY} erased_at legal_hold", _WithOwner),
    ListedConversation: Schema("ListedOut", f"id owner state {_SUMMARY}"),
    Page: Schema("PageOut", "conversations next"),
    # The desk
    ticket_views.TicketSummary: Schema("TicketOut", _TICKET),
    ticket_views.TicketDetails: Schema(
        "CaseOut", f"{_TICKET} parameters trusted stack unknown done approval waits log"
    ),
    ticket_views.TicketLogEntry: Schema("LoggedOut", "kind at actor queue holder text event"),
    OpenPlaybook: Schema("LevelOut", "name summary inputs"),
    UseTool: Schema("UseOut", "tool action arguments"),
    Write: Schema("WriteOut", "key use"),
    OpenWait: Schema("WaitOut", "name kind due note arrived"),
    Event: Schema("TicketEventOut", "name data"),
    QueueLoad: Schema("QueueOut", "name description open waiting held oldest"),
    Person: Schema("PersonOut", "name status chats max_chats queues skills seen_at"),
    Delivery: Schema("DeliveryOut", "conversation event hook queued_at attempts problem due given_up"),
    # The companion
    companion.Source: Schema("SourceOut", "title uri text web"),
    companion.Citation: Schema("CitationOut", "start end text sources"),
    companion.ToolUse: Schema(
        "CallOut", "type id tool action arguments write state output warning needs_supervisor decided_by"
    ),
    companion.Chunk: Schema("ChunkOut", "type attempt text"),
    companion.AssistantAnswer: Schema(
        "AnswerOut", "type id query state text sources citations calls searches error"
    ),
    companion.ChosenEntry: Schema("EntryOut", "name description condition steps playbook"),
    companion.Suggestion: Schema(
        "SuggestionOut", "type id index message entry step actions reply reason sources calls error"
    ),
    ToolResult: Schema("TrialOut", "status output milliseconds"),
    companion.Feedback: Schema("FeedbackOut", "", FeedbackIn),
    companion.AnswerRecord: Schema("RecordOut", "id conversation cursor actor at content feedback"),
    # Credentials
    Key: Schema("KeyOut", _KEY, _WithRoles),
    NewKey: Schema("NewKeyOut", f"{_KEY} secret", _WithRoles),
    Token: Schema("TokenOut", "token expires_at"),
}

RELEASED_NAMES = {
    "BulkResult": "Bulk",
    "CommandIn": "OrderIn",
    "CommandReasonIn": "playcall__api__desk_shapes__ReasonIn",
    "IncidentAction": "Deed",
    "IntegrityReport": "Report",
    "JournalReasonIn": "playcall__api__privacy__ReasonIn",
    "TimelineItem": "Moment",
}
"""The names in the OpenAPI description of other classes that have been renamed since it was released."""

_AS_MODELS = GetPydanticSchema(lambda source, handler: handler.generate_schema(_public_type(source)))
Public = Annotated[T, _AS_MODELS]


def public(record: Any) -> BaseModel:
    """A record's public fields, for an event of a stream."""
    return _model_of(record.__class__).model_validate(record)


def _public_type(hint: Any) -> Any:
    """The type with each record replaced by its model, and each tuple by a list."""
    origin, inner = get_origin(hint), get_args(hint)
    if origin in (list, tuple):
        return GenericAlias(list, _public_type(inner[0]))
    if origin in (Union, UnionType):
        return reduce(operator.or_, map(_public_type, inner))
    return _model_of(hint) if hint in SCHEMAS else hint


@cache
def _model_of(record: Any) -> type[BaseModel]:
    schema, hints = SCHEMAS[record], get_type_hints(record)
    fields: dict[str, Any] = {}
    for name in schema.fields.split():
        if name == "type":
            tag = record.__struct_config__.tag
            fields[name] = Literal[tag], tag
        else:
            hint = hints.get(name) or get_type_hints(getattr(record, name).fget)["return"]
            fields[name] = _public_type(hint), Field(exclude_if=_LEFT_OUT_IF.get(name))
    # Pydantic's own search for docstrings is slow, and would find none.
    config = ConfigDict(use_attribute_docstrings=False, from_attributes=True)
    config["json_schema_extra"] = lambda described: _describe(record, described)
    return create_model(schema.name, __base__=schema.base, __config__=config, **fields)


def _describe(record: type, schema: dict[str, Any]) -> None:
    """Adds the docstrings of a record and its fields. The source is read only when the description is asked for."""
    if record.__doc__:
        schema["description"] = inspect.cleandoc(record.__doc__)
    for base in (base for base in record.__mro__ if base.__module__.startswith("playcall.")):
        for pair in pairwise(_class_bodies(base.__module__)[base.__name__]):
            match pair:
                case ast.AnnAssign(target=ast.Name(id=name)), ast.Expr(value=ast.Constant(value=str(text))):
                    schema["properties"].get(name, {}).setdefault("description", inspect.cleandoc(text))


@cache
def _class_bodies(module: str) -> dict[str, list[ast.stmt]]:
    nodes = ast.parse(inspect.getsource(sys.modules[module])).body
    return {node.name: node.body for node in nodes if isinstance(node, ast.ClassDef)}
