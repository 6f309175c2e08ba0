"""Gemini's streaming endpoint on loopback. It answers 400 to a request that breaks a documented rule."""

import base64
import re
from contextlib import asynccontextmanager

from tests.models.wire import Reply, event, json_reply, serving

KEY = "AIza-test-key"
TOKEN = "test-access-token"
DUMMY_SIGNATURES = {b"skip_thought_signature_validator", b"context_engineering_is_the_way_to_go"}

_GEMINI_PATH = r"/v1\w*/models/[\w.-]+:streamGenerateContent\?alt=sse"
_VERTEX_PATH = (
    r"/v1\w*/projects/shop/locations/[\w-]+/publishers/google/models/[\w.-]+:streamGenerateContent\?alt=sse"
)


def chunk(*parts, finish=None, usage=None):
    """A part's `thoughtSignature` is given as bytes."""
    candidate = {"content": {"role": "model", "parts": list(parts)}} | (
        {"finishReason": finish} if finish else {}
    )
    return {"candidates": [candidate]} | ({"usageMetadata": usage} if usage else {})


def failure(code, message, details=(), headers=None):
    return json_reply({"error": {"code": code, "message": message, "details": list(details)}}, code, headers)


class Gemini:
    """Gives the answers in `script` in turn: each a list of chunks, or a raw `Reply`."""

    def __init__(self, script):
        self.script = list(script)
        self.issued = set()
        self.wire = None

    def environ(self, *, vertex=False):
        if not vertex:
            return {"GEMINI_API_KEY": KEY, "GOOGLE_GEMINI_BASE_URL": self.wire.url}
        return {
            "GOOGLE_GENAI_USE_VERTEXAI": "true",
            "GOOGLE_CLOUD_PROJECT": "shop",
            "GOOGLE_VERTEX_BASE_URL": self.wire.url,
        }

    def respond(self, request):
        if re.fullmatch(_VERTEX_PATH, request.path):
            if request.headers.get("authorization") != f"Bearer {TOKEN}":
                return failure(401, "Request had invalid authentication credentials.")
        elif not re.fullmatch(_GEMINI_PATH, request.path):
            return failure(404, "Not found.")
        elif (key := request.headers.get("x-goog-api-key")) != KEY:
            return failure(400, f"API key not valid: {key}")
        body = request.json
        for broken in (*_tool_faults(body), *_turn_faults(body), *self._signature_faults(body)):
            return failure(400, broken)
        answer = self.script.pop(0)
        if isinstance(answer, Reply):
            return answer
        pieces = [event(self._sign(piece)) if isinstance(piece, dict) else piece for piece in answer]
        return Reply(pieces, headers={"content-type": "text/event-stream"})

    def _sign(self, value):
        if isinstance(value, bytes):
            self.issued.add(value)
            return base64.b64encode(value).decode()
        if isinstance(value, dict):
            return {key: self._sign(item) for key, item in value.items()}
        return [self._sign(item) for item in value] if isinstance(value, list) else value

    def _signature_faults(self, body):
        for content in body["contents"]:
            calls = _having(content, "functionCall")
            if calls and "thoughtSignature" not in calls[0]:
                yield "Function call is missing a thought_signature in functionCall parts."
            for part in _having(content, "thoughtSignature"):
                if base64.urlsafe_b64decode(part["thoughtSignature"]) not in self.issued | DUMMY_SIGNATURES:
                    yield "Corrupted thought signature."


def _having(content, key):
    return [part for part in content.get("parts", []) if key in part]


def _tool_faults(body):
    tools = body.get("tools", [])
    functions = [function for tool in tools for function in tool.get("functionDeclarations", [])]
    if functions and any("googleSearch" in tool for tool in tools):
        yield "Built-in tools and function calling cannot be combined."
    for function in functions:
        if not re.fullmatch(r"[A-Za-z_][\w.:-]{0,127}", function["name"]):
            yield "Invalid function name."
        if re.search(r"\$ref|additional_?[pP]roperties|'enum': \[\d", str(function.get("parameters"))):
            yield "Unknown name in function_declarations.parameters."


def _turn_faults(body):
    contents = body["contents"]
    if not contents or contents[-1]["role"] != "user":
        yield "Requests must end with a user turn."
    for before, content in zip([{}, *contents], contents, strict=False):
        if not content.get("parts") or {"text": ""} in content["parts"]:
            yield "contents.parts must not be empty."
        if _having(content, "functionCall") and before.get("role") != "user":
            yield "A function call turn must come immediately after a user turn or a function response turn."
        calls = [part["functionCall"] for part in _having(before, "functionCall")]
        results = [part["functionResponse"] for part in _having(content, "functionResponse")]
        if [(c["name"], c.get("id")) for c in calls] != [(r["name"], r.get("id")) for r in results]:
            yield "The function response parts must match the function call parts of the turn before."
        if results and len(results) != len(content["parts"]):
            yield "Function responses cannot be mixed with other parts."


@asynccontextmanager
async def gemini_server(*script):
    gemini = Gemini(script)
    async with serving(gemini.respond) as gemini.wire:
        yield gemini
