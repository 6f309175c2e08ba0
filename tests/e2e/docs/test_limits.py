"""docs/reference/limits.md gives the numbers that the code has."""

import inspect
import re
from pkgutil import resolve_name

from playcall.cli.serve import serve
from playcall.cli.worker import worker
from playcall.gateway.service import ID_PATTERN
from playcall.playbooks.definitions.knowledge import DataStoreTool
from playcall.playbooks.definitions.tool import OpenApiTool
from tests.support.manual import text

UNITS = {"kB": 1000, "MB": 1000**2, "MiB": 2**20}
ROWS = [
    [cell.strip() for cell in row.split("|")]
    for row in re.findall(r"^\|(.*\| \d.*)\|$", text("docs/reference/limits.md"), re.M)
]

CONSTANTS = {
    "A message or note": "gateway.validation:MAX_TEXT",
    "A whole turn": "gateway.validation:MAX_TURN_BYTES",
    "An event": "gateway.validation:MAX_EVENT_BYTES",
    "Nesting in a turn": "gateway.validation:MAX_NESTING",
    "A request's body": "api.app:MAX_BODY_BYTES",
    "Session parameters": "core.session:MAX_SESSION_BYTES",
    "Turns waiting at one gateway": "gateway.dispatch:MAX_WAITING",
    "Turns waiting in the workflow": "engine.machine.step:MAX_INBOX",
    "Those turns together": "engine.machine.size_limits:MAX_INBOX_BYTES",
    "A conversation's state": "engine.machine.size_limits:MAX_STATE_BYTES",
    "Messages kept while a client function runs": "engine.machine.step:MAX_HELD_MESSAGES",
    "Events kept for a later wait": "engine.machine.frame:MAX_EARLY_EVENTS",
    "Waiting for a reply": "gateway.dispatch:Tuning.turn_timeout",
    "The life of a customer's token": "gateway.admin.tokens:MAX_LIFETIME",
    "Attempts at a model call or read": "engine.records.activities:MAX_ATTEMPTS",
    "The time in which attempts begin": "engine.records.activities:MAX_PATIENCE",
    "A model's answer": "models.attempt:MAX_ANSWER_CHARACTERS",
    "Reasoning kept with an answer": "models.attempt:MAX_REASONING_BYTES",
    "Functions in a prompt": "playbooks.functions:MAX_FUNCTIONS",
    "Calls in one answer": "engine.interpret:MAX_CALLS",
    "A call's arguments": "engine.interpret:MAX_ARGUMENT_BYTES",
    "Turns under way in a worker": "worker.worker:MAX_TURNS_AT_ONCE",
    "The local model's window": "models.providers.local:CONTEXT_TOKENS",
    "What the model sees of a result": "activities.tools:MAX_RESULT_BYTES",
    "Redirects": "tools.openapi.runner:MAX_REDIRECTS",
    "Journal entries that `grounded` looks at": "store.writes.guards:SOURCES",
    "A definition's file": "authoring.yaml_reader:MAX_BYTES",
    "Nesting in a definition": "authoring.yaml_reader:MAX_DEPTH",
    "What a file's aliases expand to": "authoring.yaml_reader:MAX_EXPANSION",
    "A file that a tool refers to": "tools.paths:MAX_FILE_BYTES",
    "A release": "authoring.folder:MAX_RELEASE_BYTES",
    "Nesting in an OpenAPI file": "tools.openapi.document:MAX_DEPTH",
    "Values in an OpenAPI file": "tools.openapi.document:MAX_VALUES",
    "An operation's description": "tools.openapi.kind:MAX_DESCRIPTION",
    "Named schemas in a response": "tools.openapi.operations:_MAX_RESULT_SCHEMAS",
    "An expression": "core.expressions.syntax:MAX_LENGTH",
    "Nesting in an expression": "core.expressions.syntax:MAX_DEPTH",
    "A data store's query": "models.ranking.index:MAX_QUERY_CHARACTERS",
    "A web search's query": "knowledge.web_search_runners:MAX_QUERY_CHARACTERS",
    "A filter": "playbooks.filters:MAX_CHARACTERS",
    "Nesting in a filter": "playbooks.filters:MAX_DEPTH",
    "A document's front matter": "knowledge.documents:MAX_FRONT_MATTER_CHARACTERS",
    "A document's metadata": "knowledge.documents:MAX_METADATA_VALUES",
    "A passage": "knowledge.passages:MAX_CHARACTERS",
    "Tickets that a person holds": "store.desk.people:MAX_CHATS",
    "Writes that a ticket lists": "store.ticket_views:MAX_WRITES",
    "The transcript that the bot gets at a hand-back": "engine.tickets.hand_back:MAX_BYTES",
    "Model calls for one answer of the assistant": "engine.companion.tool_loop:MAX_MODEL_CALLS",
    "A page of tickets or conversations": "gateway.desk.tickets:MAX_PAGE",
    "Words and values in a search": "gateway.admin.search:MAX_TERMS",
    "The overview's period": "gateway.admin.overview:MAX_DAYS",
    "Sensitive values looked for in free text": "core.masking:MAX_VALUES",
    "Webhook deliveries under way in a worker": "worker.outbox:MAX_AT_ONCE",
    "A webhook's time to answer": "worker.outbox:TIMEOUT",
    "Files in an export": "dialogflow.importer.package:MAX_FILES",
    "One of its files": "dialogflow.importer.package:MAX_FILE_BYTES",
    "All of its files": "dialogflow.importer.package:MAX_TOTAL_BYTES",
    "A path": "dialogflow.importer.package:MAX_PATH",
    "Folders in a path": "dialogflow.importer.package:MAX_FOLDERS",
    "Nesting in its JSON": "dialogflow.importer.json_objects:MAX_DEPTH",
}


def number(cell):
    amount, _, unit = cell.partition(" ")
    return int(amount.replace(",", "")) * UNITS.get(unit, 1)


def most(field):
    return next(each.le for each in field.metadata if hasattr(each, "le"))


def default(command, parameter):
    return inspect.signature(command).parameters[parameter].default


def test_the_limits_are_those_of_the_code():
    expected = {label: resolve_name(f"playcall.{name}") for label, name in CONSTANTS.items()} | {
        "A conversation's or turn's id": max(n for n in range(999) if re.match(ID_PATTERN, "a" * n)),
        "Requests with one credential": default(serve, "per_credential"),
        "Turns in one conversation": default(serve, "per_conversation"),
        "Turns with a customer's token": default(serve, "per_customer"),
        "Model calls under way in a worker": default(worker, "cap"),
        "An API's response": OpenApiTool.model_fields["max_response_bytes"].default,
        "Snippets in a result": most(DataStoreTool.model_fields["snippets"]),
    }
    assert {row[0]: number(row[1]) for row in ROWS} == expected
