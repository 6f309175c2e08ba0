"""Turns every operation in DATA_FOLDER/openapi into an action, and calls it with generated arguments.

Requests go to a loopback server. openapi-core then judges what arrived against the original file, and
what it reads back is compared with the arguments. Also times loading, and a call's own CPU.

    python benchmarks/openapi_conformance.py DATA_FOLDER
"""

import argparse
import asyncio
import json
import random
import re
import statistics
import sys
import threading
import time
import warnings
from collections import Counter
from functools import cache
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path
from urllib.parse import parse_qsl, unquote

import yaml
from hypothesis import find, settings, strategies
from jsonschema import Draft202012Validator
from jsonschema_path import SchemaPath
from openapi_core.testing import MockRequest
from openapi_core.validation.request import validators
from werkzeug.datastructures import MultiDict

from playcall.core.errors import DefinitionError
from playcall.playbooks.definitions.tool import OpenApiTool
from playcall.tools import registry
from playcall.tools.openapi.schemas import merge
from playcall.tools.protocol import CallContext, ToolError

SHARES = (0, 0.3, 0.6, 1)
"""One call for each: the chance that an optional argument is given."""
CONTEXT = CallContext(conversation="c-1", key="key-1")
AWKWARD = "Café & co. #2, 50%+?"
FORMATS = {
    "date": "2030-01-31",
    "date-time": "2030-01-31T12:00:00Z",
    "uri": "https://shop.example/a?b=c&d",
    "email": "a@shop.example",
    "byte": "AAEC",
    "uuid": "00000000-0000-4000-8000-000000000000",
}
SAMPLES = (
    AWKWARD,
    "a@shop.example",
    "2030-01-31T12:00:00Z",
    "2030-01-31",
    "12.50",
    "US",
    "USD",
    "1234567890123",
)


class Mock(BaseHTTPRequestHandler):
    protocol_version = "HTTP/1.1"
    wbufsize = -1

    def answer(self):
        body = self.rfile.read(int(self.headers.get("content-length", 0)))
        self.server.last = (self.command, self.path, dict(self.headers), body)
        content = json.dumps({"id": 1, "name": "kettle", "photoUrls": [], "status": "sold"}).encode()
        self.send_response(200)
        self.send_header("Content-Type", "application/json")
        self.send_header("Content-Length", str(len(content)))
        self.end_headers()
        self.wfile.write(content)

    do_GET = do_POST = do_PUT = do_PATCH = do_DELETE = answer

    def log_message(self, *arguments):
        pass


@cache
def text(pattern, shortest, longest):
    def fits(value):
        return (
            max(shortest, 1) <= len(value) <= longest and re.search(pattern, value) and value == value.strip()
        )

    if found := next(filter(fits, (*SAMPLES, AWKWARD[:longest], "A" * shortest, "1" * shortest)), None):
        return found
    source = strategies.from_regex(pattern, fullmatch=True, alphabet=strategies.characters(codec="ascii"))
    return find(source, fits, settings=settings(database=None, phases=["generate"]), random=random.Random(0))


def generate(schema, root, share, chance, depth=0):
    if "$ref" in schema:
        named = root["$defs"][schema["$ref"].rpartition("/")[2]]
        return generate(merge(named, _less(schema, "$ref")), root, share, chance, depth)
    for key in ("oneOf", "anyOf", "allOf"):
        if key in schema:
            branch = chance.choice([b for b in schema[key] if b != {"type": "null"}])
            return generate(merge(_less(schema, key), branch), root, share, chance, depth)
    if "const" in schema or "enum" in schema:
        return chance.choice([v for v in schema.get("enum", [schema.get("const")]) if v is not None])
    kind = schema.get("type", "object" if "properties" in schema else "string")
    match kind[0] if isinstance(kind, list) else kind:
        case "object":
            properties = schema.get("properties", {})
            optional = [name for name in properties if depth < 5 and chance.random() < share]
            names = dict.fromkeys([*schema.get("required", ()), *optional])
            return {
                name: generate(properties.get(name, {}), root, share, chance, depth + 1) for name in names
            }
        case "array":
            count = max(
                schema.get("minItems", 0),
                1 if schema.get("uniqueItems") else min(2, schema.get("maxItems", 2)),
            )
            return [generate(schema.get("items", {}), root, share, chance, depth + 1) for _ in range(count)]
        case "boolean":
            return chance.random() < 0.5
        case "integer" | "number":
            return min(max(7, schema.get("minimum", 7)), schema.get("maximum", sys.maxsize))
    return FORMATS.get(schema.get("format")) or text(
        schema.get("pattern", ""), schema.get("minLength", 0), schema.get("maxLength", 9999)
    )


def _less(schema, key):
    return {other: value for other, value in schema.items() if other != key}


def valid_arguments(action, share):
    validator = Draft202012Validator(action.parameters)
    for seed in range(30):
        arguments = generate(action.parameters, action.parameters, share * 0.9**seed, random.Random(seed))
        if validator.is_valid(arguments):
            return arguments
    return None


class Judge:
    """openapi-core on the file as published, apart from its servers. No credentials are sent or checked."""

    def __init__(self, file, url):
        spec = yaml.load(file.read_bytes(), yaml.CSafeLoader)
        spec = json.loads(json.dumps(spec, default=str)) | {"servers": [{"url": url}]}
        for item in spec["paths"].values():
            item.pop("servers", None)
        self.operations = sum(
            "responses" in o for item in spec["paths"].values() for o in item.values() if isinstance(o, dict)
        )
        version = "V31" if spec["openapi"].startswith("3.1") else "V30"
        path = SchemaPath.from_dict(spec, handlers={})
        self._validators = [
            getattr(validators, f"{version}Request{part}Validator")(path) for part in ("Parameters", "Body")
        ]
        self._url = url

    def fault(self, received, arguments):
        method, target, headers, body = received
        path, _, query = target.partition("?")
        headers = {name.lower(): value.encode("latin-1").decode() for name, value in headers.items()}
        media_type = headers.get("content-type", "")
        request = MockRequest(self._url, method, path, headers=headers, data=body, content_type=media_type)
        request.parameters.query = MultiDict(parse_qsl(query))
        found = self._validators[0].path_finder.find(method.lower(), self._url + path)
        request.parameters.path = {
            name: unquote(value) for name, value in found.path_result.variables.items()
        }
        for validator in self._validators:
            for error in validator.iter_errors(request):
                if type(error).__name__ != "MissingRequestBody":  # Raised for an optional one.
                    causes = getattr(error.__cause__, "schema_errors", None) or [error]
                    return f"openapi-core refuses it: {_cause(causes[0])}"
        arrived = [*request.parameters.path.values(), *headers.values()]
        arrived += [value for _, value in parse_qsl(query)]
        if body:
            arrived += (
                leaves(json.loads(body)) if "json" in media_type else [v for _, v in parse_qsl(body.decode())]
            )
        lost = Counter(leaves(arguments)) - Counter(arrived)
        return f"did not arrive intact: {list(lost)}" if lost else None


def _cause(error):
    message = getattr(error, "message", str(error))
    if getattr(error, "validator", "") == "oneOf":
        message = "fits several branches of a oneOf" if "each of" in message else "fits no branch of a oneOf"
    return f"{getattr(error, 'json_path', '')} {message[-120:]}"


def leaves(value):
    if isinstance(value, dict | list):
        return [
            leaf for item in (value.values() if isinstance(value, dict) else value) for leaf in leaves(item)
        ]
    return [value if isinstance(value, str) else json.dumps(value)]


async def measure(file, server):
    url = f"http://127.0.0.1:{server.server_port}"
    definition, files = (
        OpenApiTool(openapi=file.name, base_url=url),
        {f"tools/{file.name}": file.read_bytes()},
    )
    start = time.thread_time()
    try:
        description = registry.describe_tool("api", definition, files)
    except DefinitionError as error:
        print(f"{file.name}: refused: {error}")
        return
    loading = time.thread_time() - start
    runner = registry.open_runner(
        "api", definition, files, registry.Resources(environ={}, embedder=None, cache=Path())
    )
    judge = Judge(file, url)
    exceptions = [str(warning) for warning in description.warnings if "left out" in str(warning)]
    accepted, costs = 0, {"read": [], "write": []}
    for action in description.actions:
        for share in SHARES:
            arguments = valid_arguments(action, share)
            try:
                if arguments is None:
                    raise ToolError("no valid arguments were generated")
                start = time.thread_time()
                await runner.call(action, arguments, CONTEXT)
                costs[action.effect].append(time.thread_time() - start)
                fault = judge.fault(server.last, arguments)
            except ToolError as error:
                fault = str(error)
            accepted += not fault
            exceptions += [f"{action.name}: {fault}"] * bool(fault)
    await runner.aclose()
    print(
        f"{file.name}: {len(description.actions)} of {judge.operations} operations, "
        f"loaded in {loading:.2f} s; "
        f"{accepted} of {len(description.actions) * len(SHARES)} requests accepted; "
        "median CPU "
        + ", ".join(f"{statistics.median(c) * 1000:.1f} ms a {effect}" for effect, c in costs.items() if c)
    )
    for exception, count in Counter(exceptions).items():
        print(f"  {count} x {exception}")


async def main(data):
    warnings.simplefilter("ignore", DeprecationWarning)
    with ThreadingHTTPServer(("127.0.0.1", 0), Mock) as server:
        threading.Thread(target=server.serve_forever, daemon=True).start()
        for file in sorted((data / "openapi").iterdir()):
            await measure(file, server)
        server.shutdown()


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("data", type=Path)
    asyncio.run(main(parser.parse_args().data))
