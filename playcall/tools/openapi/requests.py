"""Turns an action's arguments into an HTTP request, and refuses values that could reach another operation."""

import re
from dataclasses import dataclass, field
from typing import Any
from urllib.parse import quote, unquote

import httpx
import msgspec

from playcall.tools.openapi import styles
from playcall.tools.openapi.api import Api
from playcall.tools.openapi.bindings import fill
from playcall.tools.openapi.document import mapping
from playcall.tools.openapi.operations import (
    BODY,
    FORM,
    PLACEHOLDER,
    TEXT,
    Body,
    HttpParameter,
    Operation,
    is_json,
    styled,
)
from playcall.tools.openapi.schemas import walk
from playcall.tools.openapi.validation import Validator
from playcall.tools.protocol import CallContext, ToolError

_HEADER_VALUE = re.compile(r"(?! )[^\x00-\x1f\x7f]*(?<! )")
# Proxies and frameworks may decode %2F, turn \ into / or drop `;x` before they resolve dots.
_DOT_SEGMENT = re.compile(r"(^|[/\\])\.\.?([/\\;]|$)")


@dataclass
class RequestDraft:
    """A request without its host and credentials. The path, query and cookies are already escaped."""

    method: str
    path: str = ""
    query: list[styles.Pair] = field(default_factory=list)
    cookies: list[styles.Pair] = field(default_factory=list)
    headers: dict[str, bytes] = field(default_factory=lambda: {"accept": b"application/json, */*;q=0.5"})
    content: bytes | None = None

    def put(self, location: str, name: str, value: str) -> None:
        """Sets a header, query parameter or cookie, replacing any of that name."""
        if location == "header":
            if not _HEADER_VALUE.fullmatch(value):
                raise ToolError(f"{name} cannot hold control characters, or start or end with a space.")
            self.headers[name.lower()] = value.encode()
        else:
            pairs, safe = (self.query, "") if location == "query" else (self.cookies, "=+/:")
            key = styles.escape(name)
            pairs[:] = [*(pair for pair in pairs if pair[0] != key), (key, quote(value, safe))]

    def request(self, client: httpx.AsyncClient, base_url: str) -> httpx.Request:
        cookie = {"cookie": "; ".join(map("=".join, self.cookies)).encode()} if self.cookies else {}
        query = "?" + "&".join(map("=".join, self.query)) if self.query else ""
        try:
            headers = [(name.encode(), value) for name, value in (self.headers | cookie).items()]
            url = base_url + self.path + query
            return client.build_request(self.method, url, headers=headers, content=self.content)
        except httpx.InvalidURL:
            raise ToolError("The call was not made: its URL is too long or not valid.") from None


class RequestBuilder:
    def __init__(self, api: Api, operation: Operation) -> None:
        self._operation = operation
        self._allow_untrusted = api.definition.allow_untrusted
        self._validator = Validator(operation.request)
        self._declared = {name for node in walk(operation.request) for name in node.get("properties", ())}
        entry = operation.entry
        self._template = "/" + entry.path.partition("#")[0].removeprefix("/")
        self._other_paths = [
            re.compile("[^/]+".join(map(re.escape, PLACEHOLDER.split(other.path.rstrip("/"))[::2])) + "/?")
            for other in api.entries
            if other.method == entry.method and _specificity(other.path) > _specificity(entry.path)
        ]

    def draft(self, arguments: dict[str, Any], context: CallContext) -> RequestDraft:
        operation = self._operation
        values = self._values(arguments, context)
        if fault := self._validator.fault(values, quote=not operation.bindings):
            raise ToolError(f"The call was not made: {fault}.")
        draft = RequestDraft(operation.entry.method)
        in_path = {}
        for argument, parameter in operation.parameters.items():
            value = values.get(argument)
            if parameter.location == "path":
                in_path[parameter.name] = styles.path_value(parameter, value)
            elif value is not None and parameter.location == "header":
                draft.put("header", parameter.name, styles.header_value(parameter, value))
            elif value is not None:
                taken = [other.name for other in operation.parameters.values() if other is not parameter]
                (draft.query if parameter.location == "query" else draft.cookies).extend(
                    _pairs(parameter, value, taken)
                )
        draft.path, _, fixed = self._path(in_path).partition("?")
        draft.query += [pair.partition("=")[::2] for pair in fixed.split("&") if pair]
        if operation.body and BODY in values:
            media_type, draft.content = _encode(operation.body, values[BODY])
            draft.put("header", "content-type", media_type)
        return draft

    def _values(self, arguments: dict[str, Any], context: CallContext) -> dict[str, Any]:
        operation, values = self._operation, arguments
        if body := operation.body:
            if body.flat:
                values = {name: value for name, value in arguments.items() if name in operation.parameters}
                fields = {name: value for name, value in arguments.items() if name not in values}
                if fields or operation.entry.method in ("POST", "PUT", "PATCH"):
                    values[BODY] = fields
            if body.required and BODY not in values:
                values = values | {BODY: {}}
        for binding in operation.bindings:
            values = fill(values, binding.path, binding.value(context, self._allow_untrusted), self._declared)
        return values

    def _path(self, values: dict[str, str]) -> str:
        path = PLACEHOLDER.sub(lambda found: values[found[1]], self._template)
        if values:
            decoded = unquote(path.partition("?")[0])
            collapsed = re.sub(r"[/\\]+", "/", decoded)
            if _DOT_SEGMENT.search(decoded) or any(other.fullmatch(collapsed) for other in self._other_paths):
                raise ToolError(f"That value of {' or '.join(values)} would lead to another part of the API.")
        return path


def _specificity(template: str) -> tuple[int, int]:
    """`/orders/all` and `/orders/{id}/refund` are other operations, which `/orders/{id}` must not reach."""
    template = template.rstrip("/")
    return template.count("/"), len(PLACEHOLDER.sub("", template))


def _pairs(parameter: HttpParameter, value: Any, taken: list[str]) -> list[styles.Pair]:
    """An exploded object's keys are sent beside other fields, and must not be mistaken for them."""
    pairs = styles.pairs(parameter, value)
    if isinstance(value, dict) and parameter.style == "form" and parameter.explode and not parameter.as_json:
        _refuse_ambiguous(list(value), taken)
    return pairs


def _refuse_ambiguous(keys: list[str], taken: list[str]) -> None:
    """Frameworks read `a[b]` as a part of `a`, and `_method` as the request's method."""
    others = {name.casefold() for name in (*taken, "_method")}
    for key in keys:
        if key.partition("[")[0].casefold() in others:
            raise ToolError(f"The key {key} cannot be used: the API would take it for something else.")


def _encode(body: Body, value: Any) -> tuple[str, bytes]:
    if is_json(body.media_type):
        return body.media_type, msgspec.json.encode(value)
    if body.media_type == TEXT:
        return f"{TEXT}; charset=utf-8", styles.text(value).encode()
    if not isinstance(value, dict):
        raise ToolError(f"{BODY} must be an object, since it is sent as a form.")
    nested = [name for name, item in value.items() if isinstance(item, dict | list)]
    _refuse_ambiguous([name for name in value if name not in nested or "[" in name], nested)
    if body.media_type == FORM:
        return FORM, "&".join(map("=".join, _form(body, value))).encode()
    parts = [
        (name, (None, styles.text(item).encode(), "application/json" if isinstance(item, dict) else None))
        for name, items in value.items()
        for item in (items if isinstance(items, list) else [items])
    ]
    encoded = httpx.Request("POST", "/", files=parts)
    return encoded.headers.get("content-type", FORM), encoded.read()


def _form(body: Body, fields: dict[str, Any]) -> list[styles.Pair]:
    """Where the file names no style, objects are written as `metadata[order]`, which keeps their shape."""
    pairs = []
    for name, value in fields.items():
        nested = any(isinstance(item, dict) for item in (value if isinstance(value, list) else [value]))
        encoding = mapping(body.encoding.get(name))
        default = "deepObject" if nested and "explode" not in encoding else "form"
        taken = [other for other in fields if other != name]
        pairs += _pairs(styled(name, "query", encoding, default=default), value, taken)
    return pairs
