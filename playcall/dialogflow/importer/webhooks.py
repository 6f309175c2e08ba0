"""Webhooks, standard and flexible."""

import json
import re

from playcall.core.expressions.syntax import STEPS
from playcall.dialogflow.importer.credentials import TAKEN_OUT
from playcall.dialogflow.importer.job import ImportJob, Resource
from playcall.dialogflow.importer.json_objects import JSON_STRING, Json, JsonObject, inner_json

_METHODS = {method: method for method in ("GET", "POST", "PUT", "PATCH", "DELETE")}
_STRING_OR_REFERENCE = re.compile(rf"{JSON_STRING}|(\$[\w-]+{STEPS})")


def convert_webhook(job: ImportJob, webhook: Resource) -> Json:
    part, name, credentials = webhook.part, webhook.name, job.credentials
    parent = part.part("serviceDirectory") if "serviceDirectory" in part else part
    service = parent.part("genericWebService")
    url, login = credentials.without_login(name, service.text("uri").strip())
    fields: Json = {"disabled": part.flag("disabled"), "timeout": part.seconds("timeout") or 5}
    method = service.choice("httpMethod", _METHODS, "POST")
    if service.choice("webhookType", {"STANDARD": False, "FLEXIBLE": True}):
        url, path = _split(url)
        mapped = service.pairs("parameterMapping")
        job.written.update(map(str.lower, mapped))
        fields["flexible"] = {"method": method, "path": path, "body": _body(job, service), "set": mapped}
        fields["read_only"] = method == "GET"
    if not fields.get("read_only"):
        message = "A webhook is sent once, and a timeout escalates. Mark those that only look up `read_only`"
        job.differs(message, name)
    usable = not credentials.is_private(url) and re.match(r"https?://[^/\s$]+(/|$)", url)
    what = "the URL, up to its first reference," if fields.get("flexible", {}).get("path") else "the URL"
    headers = dict.fromkeys(service.pairs("secretVersionsForRequestHeaders"), "")
    headers |= service.pairs("requestHeaders")
    username, password = service.text("username"), service.text("password")
    if service.text("secretVersionForUsernamePassword") or username or password:
        login = credentials.basic(name, username, password)
    fields["url"] = url if usable else credentials.setting(name, "URL", what)
    fields["headers"] = {key: credentials.header(name, key, str(value)) for key, value in headers.items()}
    # Google sends its own token only where nothing else fills the Authorization header.
    if login or "authorization" in map(str.lower, headers):
        service.ignore("serviceAgentAuth")
    return fields | {"auth": credentials.common_auth(name, service, service) or login}


def _split(url: str) -> tuple[str, str]:
    """What is fixed in a URL, and the rest of its path and query, which holds references."""
    address, _, query = url.partition("?")
    found = re.fullmatch(r"(\w+://[^/]*(?:/[^/$]*(?=/|$))*)(.*)", address)
    base, path = found.groups() if found else (address, "")
    fixed = "&".join(pair for pair in query.split("&") if pair and "$" not in pair)
    varying = "&".join(pair for pair in query.split("&") if "$" in pair)
    return base + (fixed and f"?{fixed}"), path + (varying and f"?{varying}")


def _body(job: ImportJob, service: JsonObject) -> object:
    """Dialogflow fills references in before it reads the JSON, so they may stand without quotes."""
    if not (text := service.text("requestBody").strip()):
        return None
    quoted = _STRING_OR_REFERENCE.sub(lambda found: json.dumps(found[1]) if found[1] else found[0], text)
    body = inner_json(quoted)
    if isinstance(body, str):
        job.needs("The request's `body`, since the export's is not JSON")
        return None
    if (clean := job.credentials.without_named(body)) != body:
        job.needs(TAKEN_OUT)
    return clean
