"""What a reply means: an error of the type that decides a retry, or the output that the model reads."""

import re
from typing import Any

import msgspec
from pydantic_core import from_json

from playcall.core.http import retry_after
from playcall.tools.openapi.api import Api
from playcall.tools.openapi.operations import is_json
from playcall.tools.openapi.validation import Validator
from playcall.tools.openapi.wire import HttpReply
from playcall.tools.protocol import WARNING, Throttled, ToolError, Uncertain
from playcall.tools.secrets import Secrets

MAX_ERROR_BODY = 500
_TEXTUAL = re.compile(r"$|text/|[^;]*(xml|yaml|json|urlencoded)", re.IGNORECASE)


def refusal(reply: HttpReply, secrets: Secrets, *, write: bool) -> ToolError:
    """The error for an unsuccessful reply."""
    message = reply.status_line
    if reply.status < 400:
        # After a write, 301 and 302 may mean "done, look here" as well as "log in first".
        kind = Uncertain if write and reply.status not in (304, 307, 308) else ToolError
        return kind(f"{message}: the redirect was not followed.")
    if "html" not in reply.headers.get("content-type", ""):
        try:
            body = secrets.scrub(from_json(reply.text))
        except ValueError:
            body = secrets.scrub(reply.text)
        if body:
            text = body if isinstance(body, str) else msgspec.json.encode(body).decode()
            message += f": {' '.join(text.split())[:MAX_ERROR_BODY]}"
    if reply.status == 429:
        return Throttled(message, retry_after=retry_after(reply.headers))
    return Uncertain(message) if reply.status >= 500 else ToolError(message)


class OutputReader:
    """A successful reply never becomes an error. Any problem with its body is reported under `_warning`."""

    def __init__(self, api: Api, action: str) -> None:
        results = api.operations[action].results
        self._validators = {status: Validator(schema) for status, schema in results.items()}
        self._fields = [path.split(".") for path in api.settings(action).fields]

    def output(self, reply: HttpReply, secrets: Secrets, *, write: bool) -> Any:
        if reply.broken and not write:
            raise Uncertain("The connection failed before the whole answer came.")
        value, warning = self._interpret(reply, write)
        if warning:
            note = {WARNING: f"The call succeeded ({reply.status_line}), but {warning}."}
            value = note | (value if isinstance(value, dict) else {"response": value})
        return secrets.scrub(value)

    def _interpret(self, reply: HttpReply, write: bool) -> tuple[Any, str]:
        if reply.broken:
            return {}, "its answer was lost"
        if not reply.text.strip() or reply.status >= 300:
            return {"status": reply.status_line}, ""
        media_type = reply.headers.get("content-type", "")
        validator = self._validators.get(str(reply.status)) or self._validators.get("2XX")
        cut = "its answer was too long and has been cut" if reply.cut else ""
        if is_json(media_type) or validator or reply.text.lstrip()[0] in "[{":
            try:
                value = _parse(reply)
            except ValueError:
                if validator and not write and "html" in media_type:
                    raise ToolError("The API answered with a web page instead of JSON.") from None
            else:
                fault = validator.fault(value, quote=False) if validator and not cut else None
                warning = f"its answer is not as the API describes it: {fault}" if fault else cut
                return _trim(value, self._fields), warning
        if not _TEXTUAL.match(media_type):
            return {}, f"its answer is {media_type}, which cannot be shown"
        if self._fields:
            return {}, "its answer is not JSON"
        return reply.text, cut or ("its answer is not valid JSON" if is_json(media_type) else "")


def _parse(reply: HttpReply) -> Any:
    if not reply.cut:
        return from_json(reply.text, allow_inf_nan=False)
    # A number cut short would be a wrong number.
    return from_json(
        reply.text.rstrip("0123456789.eE+-"), allow_inf_nan=False, allow_partial="trailing-strings"
    )


def _trim(value: Any, paths: list[list[str]]) -> Any:
    """Keeps only what lies along the paths. With no paths, or where one ends, everything is kept."""
    if not paths or [] in paths or not isinstance(value, dict | list):
        return value
    if isinstance(value, list):
        return [_trim(item, paths) for item in value]
    inner = {key: [path[1:] for path in paths if path[0] == key] for key in value}
    return {key: _trim(item, inner[key]) for key, item in value.items() if inner[key]}
