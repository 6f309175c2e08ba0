"""A small export, written for these tests, with one of everything."""

import copy
import json
import zipfile

from playcall.authoring.folder import read_agent
from playcall.dialogflow.importer.folder import import_agent

ZERO = "00000000-0000-0000-0000-000000000000"
AGENT = "projects/p/locations/global/agents/11111111-2222-3333-4444-555555555555"
DESK, REFUND = "playbooks/Front Desk/Front Desk.json", "playbooks/refund/refund.json"
EXAMPLE = "playbooks/Front Desk/examples/late%3a parcel.json"
ORDERS, SCHEMA = "tools/Orders API/Orders API.json", "tools/Orders API/schema.yaml"
FLOW, PAGE, HOOK = "flows/Claim/Claim.json", "flows/Claim/pages/Size.json", "webhooks/claims.json"


def says(*texts, **fields):
    return {"messages": [{"text": {"text": [text]}, "languageCode": "en"} for text in texts], **fields}


def phrases(*texts):
    return {"trainingPhrases": [{"parts": [{"text": text}], "repeatCount": 1} for text in texts]}


def parameter(name, kind="STRING"):
    return {"name": name, "typeSchema": {"inlineSchema": {"type": kind}}}


SPEC = """\
openapi: 3.0.0
info: {title: Orders, version: "1"}
servers:
  - url: http://127.0.0.1:9/v1
paths:
  /orders:
    post:
      operationId: find order
      parameters:
        - {name: chat, in: query, schema: {$ref: "@dialogflow/sessionId"}}
      requestBody:
        content:
          application/json:
            schema: {type: object, properties: {id: {type: string}}}
      responses:
        "200": {description: The order}
"""

EXPORT = {
    "agent.json": {
        "displayName": "Parcel Shop",
        "defaultLanguageCode": "en",
        "supportedLanguageCodes": ["en-gb"],
        "timeZone": "Europe/Oslo",
        "startPlaybook": "Front Desk",
    },
    "generativeSettings/en.json": {
        "llmModelSettings": {
            "parameters": {"temperature": 0.89999998, "inputTokenLimit": "INPUT_TOKEN_LIMIT_LONG"}
        }
    },
    DESK: {
        "name": ZERO,
        "displayName": "Front Desk",
        "goal": "Help.",
        "instruction": {
            "steps": [
                {
                    "text": "Look it up: ${TOOL:tool-1} ",
                    "steps": [{"text": "Then ${AGENT: refund}.\nBe kind."}],
                },
                {"text": f"For damage use ${{FLOW:{AGENT}/flows/{ZERO}}}."},
            ]
        },
        "referencedTools": [f"{AGENT}/tools/tool-1", "faq"],
        "tokenCount": 12,
    },
    REFUND: {
        "name": "book-2",
        "displayName": "refund",
        "goal": "Pay back.",
        "steps": [{"text": "Refund $order."}],
        "inputParameterDefinitions": [parameter("order")],
    },
    EXAMPLE: {
        "displayName": "late: parcel",
        "retrievalStrategy": "STATIC",
        "languageCode": "undetected",
        "conversationState": "OUTPUT_STATE_OK",
        "actions": [
            {"userUtterance": {"text": "no"}},
            {
                "toolUse": {
                    "tool": "Orders API",
                    "action": "find order",
                    "inputActionParameters": {"chat": "x", "requestBody": {"id": "007"}},
                    "outputActionParameters": {"200": {"days": 4}},
                }
            },
            {
                "playbookInvocation": {
                    "playbook": f"{AGENT}/playbooks/book-2",
                    "playbookInput": {"actionParameters": {"order": "007"}},
                    "playbookState": "OUTPUT_STATE_CANCELLED",
                }
            },
            {"agentUtterance": {"text": "Order #7: done"}},
        ],
    },
    ORDERS: {"name": "tool-1", "displayName": "Orders API", "openApiSpec": {}},
    SCHEMA: SPEC,
    "tools/faq/faq.json": {
        "displayName": "faq",
        "dataStoreSpec": {"dataStoreConnections": [{"dataStore": "projects/p/dataStores/help-pages"}]},
    },
    FLOW: {
        "name": ZERO,
        "displayName": "Claim",
        "transitionRoutes": [{"intent": "claim.start", "targetPage": "Size"}],
        "eventHandlers": [{"event": "sys.no-match-default", "triggerFulfillment": says("Sorry?")}],
    },
    PAGE: {
        "name": "page-1",
        "displayName": "Size",
        "form": {
            "parameters": [
                {
                    "displayName": "size",
                    "required": True,
                    "entityType": "@size",
                    "redact": True,
                    "fillBehavior": {"initialPromptFulfillment": says("Which size?")},
                }
            ]
        },
        "transitionRoutes": [
            {
                "condition": '$page.params.status = "FINAL"',
                "triggerFulfillment": says("Filed: $session.params.size.", webhook="claims", tag="file"),
                "targetPage": "End Session",
            }
        ],
    },
    "flows/Claim/pages/Done.json": {
        "name": "page-2",
        "displayName": "Done",
        "entryFulfillment": says("Done."),
    },
    "intents/claim.start/claim.start.json": {"displayName": "claim.start", "priority": 500000},
    "intents/claim.start/trainingPhrases/en.json": phrases("my package is broken"),
    "intents/claim.start/trainingPhrases/en-gb.json": phrases("it went pear-shaped"),
    "entityTypes/size/size.json": {"displayName": "size", "kind": "KIND_MAP"},
    "entityTypes/size/entities/en.json": {"entities": [{"value": "L", "synonyms": ["L", "big"]}]},
    HOOK: {
        "displayName": "claims",
        "genericWebService": {"uri": "http://127.0.0.1:9/c"},
        "timeout": {"seconds": 9},
    },
}


def contents(changes=None):
    """A dict is merged into a file's, text and bytes replace it, and None removes it."""
    files = copy.deepcopy(EXPORT)
    for path, change in (changes or {}).items():
        files[path] = files.get(path, {}) | change if isinstance(change, dict) else change
    texts = {path: json.dumps(each) if isinstance(each, dict) else each for path, each in files.items()}
    return {
        path: each.encode() if isinstance(each, str) else each
        for path, each in texts.items()
        if each is not None
    }


def write_folder(folder, changes=None):
    for path, content in contents(changes).items():
        (folder / path).parent.mkdir(parents=True, exist_ok=True)
        (folder / path).write_bytes(content)
    return folder


def write_zip(file, changes=None, prefix=""):
    with zipfile.ZipFile(file, "w", zipfile.ZIP_DEFLATED) as archive:
        for path, content in contents(changes).items():
            archive.writestr(prefix + path, content)
    return file


def files_in(folder):
    return {
        path.relative_to(folder).as_posix(): path.read_bytes() for path in folder.rglob("*") if path.is_file()
    }


class Imported:
    """An import that passes `check`."""

    def __init__(self, scratch, changes=None):
        self.folder = scratch / "agent"
        self.printed = import_agent(write_zip(scratch / "export.zip", changes), self.folder).report
        checked = read_agent(self.folder)
        assert not checked.errors
        self.release, self.report = checked.release, self.text("IMPORT.md")

    def text(self, path):
        return (self.folder / path).read_text(encoding="utf-8")
