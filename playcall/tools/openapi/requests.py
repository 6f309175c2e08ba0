"""Turns an action's arguments into an HTTP request, and refuses values that could reach another operation."""

import re
from typing import Any
from urllib.parse import unquote

from playcall.tools.openapi import styles
from playcall.tools.openapi.api import Api
from playcall.tools.openapi.bindings import fill
from playcall.tools.openapi.operations import BODY, PLACEHOLDER
from playcall.tools.openapi.schemas import walk
from playcall.tools.openapi.validation import Validator
from playcall.tools.openapi.wire import RequestDraft
from playcall.tools.protocol import CallContext, ToolError

# Proxies and frameworks may decode %2F, turn \ into / or drop `;x` before they resolve dots.
_DOT_SEGMENT = re.compile(r"(^|[/\\])\.\.?([/\\;]|$)")


class RequestBuilder:
    def __init__(self, api: Api, action: str) -> None:
        self._operation = operation = api.operations[action]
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
                pairs = draft.query if parameter.location == "query" else draft.cookies
                pairs += styles.pairs(parameter, value, taken)
        draft.path, _, fixed = self._path(in_path).partition("?")
        draft.query += [pair.partition("=")[::2] for pair in fixed.split("&") if pair]
        if operation.body and BODY in values:
            media_type, draft.content = styles.encode_body(operation.body, values[BODY])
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
