"""Tools: OpenAPI descriptions, client functions, data stores, and placeholders for the other kinds."""

import keyword
from typing import Any

from playcall.core.errors import DefinitionError
from playcall.dialogflow.importer.credentials import NAMES_A_SECRET
from playcall.dialogflow.importer.job import FileDraft, ImportJob, Resource, ToolAction, last_step
from playcall.dialogflow.importer.json_objects import Json, JsonObject, parse_json
from playcall.dialogflow.importer.report import Section
from playcall.playbooks.definitions.tool import ClientTool, OpenApiTool
from playcall.playbooks.tree import map_children
from playcall.tools.openapi.api import Api, base_url
from playcall.tools.openapi.bindings import skeleton
from playcall.tools.openapi.document import Document, mapping, sequence
from playcall.tools.openapi.schemas import CONVERSATION
from playcall.tools.registry import describe_tool

_STAND_IN = '''"""Stands in for a tool that could not be imported. Write it here, or change the tool's file."""

from typing import Any

from playcall import ToolError


def {name}(request: str = "") -> Any:
    raise ToolError("This tool is not available.")
'''
_NO_DOCUMENTS = "<!-- Put this data store's documents in this folder, and delete this file. -->\n"
_TYPES = ("string", "number", "integer", "boolean", "array", "object")


def convert_tool(job: ImportJob, tool: Resource) -> Json:
    part = tool.part
    fields = {"description": part.text("description").strip()}
    part.ignore("actions", "schemas")  # Copies of what the description holds.
    try:
        if "functionSpec" in part:
            return fields | _function(job, tool)
        if "dataStoreSpec" in part or "dataStores" in part:
            spec = part.part("dataStoreSpec")
            return fields | _documents(job, tool.name, spec, part.texts("dataStores"))
        if "openApiSpec" in part or job.files(tool.folder, r"schema\.\w+"):
            return fields | _open_api(job, tool)
    except DefinitionError as error:
        job.warn(f"The tool cannot be used: {str(error).rstrip('.')}. {error.mend}".rstrip(". "))
    for key, what in ("connectorSpec", "Connectors"), ("extensionSpec", "Extensions"):
        if part.take(key) is not None:
            job.unsupported(what)
    function = tool.name.replace("-", "_")
    function += "_" * keyword.iskeyword(function)
    job.texts[f"tools/{function}_tool.py"] = _STAND_IN.format(name=function)
    job.needs("A working tool, in place of a stand-in that fails every call")
    return fields | {"python": f"{function}_tool.py", "actions": {function: {"read_only": True}}}


def add_data_store(job: ImportJob, title: str, settings: JsonObject) -> str:
    """A tool for the data stores that a flow or page searches by itself."""
    name = job.tools.add(title)
    job.drafts[f"tools/{name}.yaml"] = FileDraft(_documents(job, name, settings, []))
    return name


def declare_bound_parameters(job: ImportJob) -> None:
    """Declares them trusted, unless the agent itself sets them. So it runs after all else is converted."""
    for tool, parameters in job.bound.items():
        job.place = f"tools/{tool}.yaml"
        untrusted = [name for name in parameters if name.lower() in job.written]
        trusted = [name for name in parameters if name not in untrusted]
        job.drafts[job.place].fields["allow_untrusted"] = untrusted
        for name in trusted:
            job.declare(name, type=parameters[name], trusted=True)
        if untrusted:
            message = "The conversation can set what the tool sends as `{}`. Make sure that this does no harm"
            job.differs(message.format("`, `".join(untrusted)))
        if trusted:
            message = "Have your client send `{}` as trusted, or delete `x-agent-input-parameter`"
            job.needs(message.format("`, `".join(trusted)))


def _function(job: ImportJob, tool: Resource) -> Json:
    spec = tool.part.part("functionSpec")
    function = {side: _json_schema(spec.take(f"{side}Schema", dict, {})) for side in ("input", "output")}
    describe_tool(tool.name, ClientTool.model_validate({"function": function}), {})
    if tool.name != tool.display_name:
        job.differs(f"Your client gets calls of `{tool.display_name}` as `{tool.name}`")
    return {"function": function}


def _documents(job: ImportJob, name: str, spec: JsonObject, listed: list[str]) -> Json:
    connections = spec.parts("dataStoreConnections")
    stores = [last_step(store) for store in (*listed, *(each.text("dataStore") for each in connections))]
    for connection in connections:
        connection.data.clear()  # The rest says how Google indexes the store.
    job.texts[f"knowledge/{name}/README.md"] = _NO_DOCUMENTS
    message = f"Put documents in knowledge/{name}/, since an export holds none"
    job.report.add(Section.SUPPLY, message, ", ".join(filter(None, stores)))
    return {"documents": f"../knowledge/{name}"}


def _open_api(job: ImportJob, tool: Resource) -> Json:
    spec = tool.part.part("openApiSpec")
    auth = _auth(job, tool.name, spec.part("authentication"))
    text = spec.text("textSchema")
    for file in job.files(tool.folder, r"schema\.(ya?ml|json)")[:1]:
        try:
            text = job.content(file).decode("utf-8-sig").replace("\r\n", "\n")
        except UnicodeError:
            raise DefinitionError("its OpenAPI description is not UTF-8 text") from None
    if not text.strip():
        raise DefinitionError("the export lacks its OpenAPI description")
    path = f"openapi/{tool.name}.{'json' if _is_json(text) else 'yaml'}"
    fields: Json = {"openapi": f"../{path}", "auth": auth, "headers": {}}

    def read(wanted: str) -> bytes:
        if wanted != path:
            raise DefinitionError(f"it refers to {wanted}, which the export lacks")
        return text.encode()

    _extract_credentials(job, tool.name, Document(path, read).root, fields)
    api = Api(OpenApiTool.model_validate(fields), read)
    _server(job, tool.name, api, fields)
    job.texts[path] = text
    _record_actions(job, tool.name, api, fields)
    return fields


def _auth(job: ImportJob, name: str, config: JsonObject) -> Json | None:
    credentials = job.credentials
    if "apiKeyConfig" in config:
        key = config.part("apiKeyConfig")
        key.ignore("secretVersionForApiKey")
        where = key.choice("requestLocation", {"HEADER": "header", "QUERY_STRING": "query"}, "header")
        secret = credentials.secret(name, "API_KEY", "the API key", key.text("apiKey"))
        return {"api_key": secret, where: key.text("keyName") or "X-API-Key"}
    if "bearerTokenConfig" in config:
        bearer = config.part("bearerTokenConfig")
        token = bearer.text("token")
        if bearer.take("secretVersionForToken") and token.startswith("$"):
            token = ""
        return {"bearer": credentials.secret(name, "TOKEN", "the bearer token", token)}
    auth = credentials.common_auth(name, config, config.part("serviceAgentAuthConfig"))
    return auth or (credentials.google(name, "id") if "serviceAgentAuthConfig" in config else None)


def _extract_credentials(job: ImportJob, tool: str, node: Any, fields: Json, name: str = "") -> None:
    """Authors put keys in the description itself, as the default of a parameter or a property."""
    credentials = job.credentials
    for item in sequence(node):
        _extract_credentials(job, tool, item, fields)
    if not isinstance(node, dict):
        return
    name, where = str(node["name"] if "in" in node and "name" in node else name), node.get("in")
    if NAMES_A_SECRET.search(name) and (name != "key" or where):
        both = node | mapping(node.get("schema"))
        choices = sequence(both.get("enum"))
        fixed = [both.get("default"), both.get("const"), *(choices if len(choices) == 1 else ())]
        credentials.hide_named(both.get("example"), name)
        values = [value for value in fixed if isinstance(value, str) and value]
        for value in values:
            credentials.hide(value)
        if values and where == "header" and name not in fields["headers"]:
            fields["headers"][name] = credentials.header(tool, name, values[0])
        elif values and where == "query" and not fields["auth"]:
            fields["auth"] = {"api_key": credentials.secret(tool, "API_KEY", "the API key"), where: name}
    for key, item in node.items():
        _extract_credentials(job, tool, item, fields, key)


def _server(job: ImportJob, tool: str, api: Api, fields: Json) -> None:
    credentials = job.credentials
    entries = [operation.entry for operation in api.operations.values()]
    servers = (server for entry in entries for server in sequence(entry.node["servers"]))
    private = False
    for url in dict.fromkeys(str(mapping(server).get("url")) for server in servers):
        url, login = credentials.without_login(tool, url)
        fields["auth"] = fields["auth"] or login
        private = credentials.is_private(url) or private
        if "?" in url and not fields["auth"]:
            key = credentials.secret(tool, "API_KEY", "the API key")
            fields["auth"] = {"api_key": key, "query": url.partition("?")[2].partition("=")[0]}
    try:
        usable = not private and all(base_url(entry, None) for entry in entries)
    except ValueError:
        usable = False
    if not usable:
        fields["base_url"] = credentials.setting(tool, "URL", "the server's URL")


def _record_actions(job: ImportJob, tool: str, api: Api, fields: Json) -> None:
    supplied = {*fields["headers"], *(api.key_place or ())[1:]}
    actions = job.actions[tool] = {}
    job.bound[tool] = {}
    for name, operation in api.operations.items():
        bound = {str(binding.path[-1]) for binding in operation.bindings}
        hidden = {skeleton(each) for each in supplied | bound}
        offered = ToolAction(name, list(operation.arguments.get("properties", ())), hidden)
        entry = operation.entry
        actions |= dict.fromkeys(filter(None, (entry.method + entry.path, entry.id, name)), offered)
        for binding in operation.bindings:
            kind = "object" if "." in binding.source else binding.schema.get("type")
            if binding.source != CONVERSATION:
                job.bound[tool][binding.parameter] = kind if kind in _TYPES else "string"
        if entry.method not in ("GET", "HEAD"):
            message = "All but GET counts as a write and is not retried. Mark look-ups `read_only`"
            job.differs(message, tool)


def _is_json(text: str) -> bool:
    try:
        parse_json(text)
    except (ValueError, RecursionError):
        return False
    return True


def _json_schema(schema: Any) -> Any:
    """Google also takes its own spelling of types, such as `STRING`."""

    def respell(key: object, value: Any) -> Any:
        return str(value).lower() if key == "type" and str(value).lower() in _TYPES else _json_schema(value)

    return map_children(schema, respell)
