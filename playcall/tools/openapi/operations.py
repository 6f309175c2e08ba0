"""One operation, read into the arguments that the model sees and the request that they make."""

import re
from dataclasses import dataclass
from typing import Any

from playcall.core.errors import DefinitionError
from playcall.tools.openapi.bindings import Binding, Path, hide, is_bound, mark
from playcall.tools.openapi.catalogue import CatalogueEntry
from playcall.tools.openapi.document import AT, Document, Node, mapping, sequence
from playcall.tools.openapi.schemas import BOUND, Schemas, without

BODY = "requestBody"
FORM = "application/x-www-form-urlencoded"
MULTIPART = "multipart/form-data"
TEXT = "text/plain"
PLACEHOLDER = re.compile(r"\{([^{}]+)\}")

_STYLES = {
    "path": ("simple", "label", "matrix"),
    "query": ("form", "spaceDelimited", "pipeDelimited", "deepObject"),
    "header": ("simple",),
    "cookie": ("form",),
}
# These identify the caller or control routing, so the model never chooses them.
_RESERVED_HEADERS = re.compile(
    r"accept(-encoding)?|authorization|connection|content-(type|length|encoding)|cookie|expect|forwarded|host|te"
    r"|proxy-.*|transfer-encoding|upgrade|x-forwarded-.*|x-(http-)?method(-override)?|x-(original|rewrite)-url"
)
_NOT_FLAT = {"oneOf", "anyOf", "allOf", "not", "if", "patternProperties", "dependentSchemas"}
_MAX_RESULT_SCHEMAS = 250


class Unsupported(Exception):
    """Says why an operation cannot be called."""


@dataclass(frozen=True)
class HttpParameter:
    name: str
    location: str
    style: str
    explode: bool
    allow_reserved: bool = False
    as_json: bool = False


@dataclass(frozen=True)
class Body:
    media_type: str
    encoding: Node
    flat: bool
    """Its properties are arguments beside the parameters."""
    required: bool


@dataclass(frozen=True)
class Operation:
    entry: CatalogueEntry
    parameters: dict[str, HttpParameter]
    """By argument name."""
    body: Body | None
    bindings: list[Binding]
    arguments: Node
    """The schema of what the model chooses."""
    request: Node
    """The schema of all that is sent: parameters by argument name, and the body under `requestBody`."""
    results: dict[str, Node]
    """The schemas of successful JSON responses, by status."""


def is_json(media_type: str) -> bool:
    return bool(re.match(r"[^;]*[/+]json\s*(;|$)", media_type, re.IGNORECASE))


def place(location: str, name: str) -> tuple[str, str]:
    return location, name.lower() if location == "header" else name


def styled(name: str, location: str, node: Node, *, default: str = "") -> HttpParameter:
    """Reads how a parameter, or a field of a form, is written."""
    style = node.get("style") or default or _STYLES[location][0]
    if style not in _STYLES[location]:
        raise Unsupported(f"{name} has the style {style}, which a {location} parameter cannot have")
    media_types = [*mapping(node.get("content")), str(node.get("contentType"))]
    explode = bool(node.get("explode", style == "form"))
    return HttpParameter(
        name, location, style, explode, node.get("allowReserved") is True, is_json(media_types[0])
    )


class OperationReader:
    def __init__(self, document: Document, supplied: set[tuple[str, str]]) -> None:
        """`supplied` has the places that the tool file fills, which are therefore no arguments."""
        self._document = document
        self._supplied = supplied
        self._requests = Schemas(document, "request")
        self._responses = Schemas(document, "response")

    def read(
        self, entry: CatalogueEntry, bind: dict[str, str], offered: list[str] | None
    ) -> tuple[Operation, set[str]]:
        """Also returns the keys of `bind` that the operation has."""
        used: set[str] = set()
        parameters, properties, required = self._parameters(entry, bind, used)
        declared = self._document.follow(entry.node.get("requestBody"))
        media_type, media = self._media(declared)
        if media_type:
            properties[BODY] = self._body(declared, media, bind, used)
            required += [BODY] * bool(declared.get("required"))
        request = {"type": "object", "properties": properties, "required": required}
        found: dict[Path, Binding] = {}
        shown = hide(self._requests, request, found)
        if is_bound(self._requests, shown):
            raise DefinitionError(f"{entry.route}: {BOUND} belongs on a parameter or a property", at=AT)
        body = None
        if media_type:
            flat = BODY in shown["properties"] and _is_flat(properties[BODY], parameters)
            body = Body(media_type, mapping(media.get("encoding")), flat, BODY in required)
            shown = _flatten(shown) if flat else shown
        if offered is not None:
            shown = _narrow(shown, offered, ("actions", entry.name, "arguments"))
        arguments = self._requests.standalone(shown | {"additionalProperties": False})
        if not arguments.get("required"):
            arguments.pop("required", None)
        request = self._requests.standalone(request)
        results = self._results(entry)
        return Operation(entry, parameters, body, [*found.values()], arguments, request, results), used

    def _parameters(
        self, entry: CatalogueEntry, bind: dict[str, str], used: set[str]
    ) -> tuple[dict[str, HttpParameter], Node, list[str]]:
        in_path = PLACEHOLDER.findall(entry.path)
        nodes = {("path", name): {"name": name, "schema": {"type": "string"}} for name in in_path}
        for node in map(self._document.follow, entry.node["parameters"]):
            if str(node.get("in")) not in _STYLES or "name" not in node:
                raise Unsupported("a parameter needs a name, and `in: path`, `query`, `header` or `cookie`")
            if node["in"] != "path" or node["name"] in in_path:
                nodes[place(node["in"], str(node["name"]))] = node
        parameters: dict[str, HttpParameter] = {}
        properties: Node = {}
        required = []
        for (location, key), node in nodes.items():
            name = str(node["name"])
            media = next(iter(mapping(node.get("content")).values()), node)
            beside = {word: node[word] for word in ("description", BOUND) if isinstance(node.get(word), str)}
            schema = self._requests.translate(mapping(media).get("schema")) | beside
            for argument in bind:
                if place(location, argument) == (location, key):
                    schema[BOUND] = bind[argument]
                    used.add(argument)
            reserved = location == "header" and _RESERVED_HEADERS.fullmatch(key)
            if (location, key) in self._supplied or (reserved and not is_bound(self._requests, schema)):
                continue
            argument = f"{location}_{name}" if name in parameters or name == BODY else name
            parameters[argument] = styled(name, location, node)
            properties[argument] = schema
            required += [argument] * (location == "path" or node.get("required") is True)
        return parameters, properties, required

    def _media(self, declared: Node) -> tuple[str, Node]:
        content = {name: mapping(media) for name, media in mapping(declared.get("content")).items()}
        if not content:
            return "", {}
        for name, media in content.items():
            if is_json(name) or name in ("*/*", "application/*"):
                return "application/json" if "*" in name else name, media
        plain = {name.partition(";")[0].strip().lower(): media for name, media in content.items()}
        for name in (FORM, MULTIPART, TEXT):
            if name in plain:
                schema = self._requests.translate(plain[name].get("schema"))
                if any(node.get("format") == "binary" for node in self._requests.within(schema)):
                    raise Unsupported("it uploads a file")
                for field, encoding in mapping(plain[name].get("encoding")).items():
                    styled(field, "query", mapping(encoding))
                return name, {"schema": {"type": "string" if name == TEXT else "object"}} | plain[name]
        raise Unsupported(f"its body is {' or '.join(content)}, not JSON, a form or plain text")

    def _body(self, declared: Node, media: Node, bind: dict[str, str], used: set[str]) -> Node:
        schema = self._requests.expand(self._requests.translate(media.get("schema")))
        if isinstance(declared.get("description"), str):
            schema = {"description": declared["description"]} | schema
        for argument, source in bind.items():
            for path in ([argument], argument.removeprefix(f"{BODY}.").split(".")):
                if marked := mark(self._requests, schema, path, source):
                    schema = marked
                    used.add(argument)
        return schema

    def _results(self, entry: CatalogueEntry) -> dict[str, Node]:
        results = {}
        for status, response in mapping(entry.node.get("responses")).items():
            if status.startswith("2"):
                content = mapping(self._document.follow(response).get("content"))
                media = next((mapping(media) for name, media in content.items() if is_json(name)), None)
                if media is not None:
                    schema = self._responses.translate(media.get("schema"))
                    # In some APIs every object leads to every other, and each action would carry them all.
                    small = len(self._responses.reachable(schema)) <= _MAX_RESULT_SCHEMAS
                    results[status.upper()] = self._responses.standalone(schema) if small else {}
        return results


def _is_flat(body: Node, parameters: dict[str, HttpParameter]) -> bool:
    names = body.get("properties", {}).keys()
    return (
        bool(names)
        and "object" in body.get("type", "object")
        and not body.keys() & _NOT_FLAT
        and body.get("additionalProperties", False) is False
        and names >= set(body.get("required", ()))
        and not names & {BODY, *parameters}
    )


def _narrow(schema: Node, offered: list[str], at: tuple[str, ...]) -> Node:
    names = schema["properties"].keys()
    if unknown := [name for name in offered if name not in names]:
        raise DefinitionError(
            f"there is no argument {unknown[0]}", mend=f"There are: {', '.join(names)}.", at=at
        )
    if missing := [name for name in schema.get("required", ()) if name not in offered]:
        raise DefinitionError(
            f"the API requires {', '.join(missing)}", mend="List or bind each of them.", at=at
        )
    return without(schema, names - set(offered))


def _flatten(schema: Node) -> Node:
    properties: dict[str, Any] = dict(schema["properties"])
    body = properties.pop(BODY)
    required = [name for name in sequence(schema.get("required")) if name != BODY]
    return schema | {
        "properties": properties | body["properties"],
        "required": required + body.get("required", []),
    }
