"""Tools: OpenAPI descriptions, client functions, data stores, and stand-ins for what cannot be brought."""

import keyword
from dataclasses import dataclass, field
from typing import Any

from playcall.core.errors import DefinitionError
from playcall.dialogflow.importer.credentials import NAMES_A_SECRET
from playcall.dialogflow.importer.job import FileDraft, Job, Json, Resource, last_step
from playcall.dialogflow.importer.parts import Part, parse_json
from playcall.dialogflow.importer.report import Topic
from playcall.playbooks.definitions.tool import ClientTool, OpenApiTool
from playcall.tools.openapi.api import Api, base_url
from playcall.tools.openapi.bindings import skeleton
from playcall.tools.openapi.document import Document, mapping, sequence
from playcall.tools.openapi.operations import Operation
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


@dataclass
class Offered:
    """What examples and tests need to know of an action."""

    name: str
    arguments: list[str] = field(default_factory=list)
    hidden: set[str] = field(default_factory=set)
    """As skeletons, the arguments that the session or a credential fills."""


class Tools:
    def __init__(self, job: Job) -> None:
        self._job = job
        self._actions: dict[str, dict[str, Offered]] = {}
        """For each OpenAPI tool, by every name that an export may call the action."""
        self._bound: dict[str, dict[str, str]] = {}
        """For each tool, the session parameters that fill its arguments, with their types."""

    def action(self, tool: str, action: str) -> Offered:
        """The name is empty where a tool has only the one action."""
        if tool not in self._actions:
            return Offered("")
        return self._actions[tool].get(action) or Offered(action)

    def offers(self, tool: str, action: str) -> bool:
        return tool not in self._actions or action in self._actions[tool]

    def convert(self, tool: Resource) -> Json:
        job, part = self._job, tool.part
        fields = {"description": part.text("description").strip()}
        for copy in "actions", "schemas":
            part.take(copy)
        try:
            if "functionSpec" in part:
                return fields | self._function(tool)
            if "dataStoreSpec" in part or "dataStores" in part:
                spec = part.part("dataStoreSpec")
                return fields | self._documents(tool.name, spec, part.texts("dataStores"))
            if "openApiSpec" in part or job.files(tool.folder, r"schema\.\w+"):
                return fields | self._open_api(tool)
        except DefinitionError as error:
            job.note(
                Topic.FAULT, f"The tool cannot be used: {str(error).rstrip('.')}. {error.mend}".rstrip(". ")
            )
        for key, what in ("connectorSpec", "Connectors"), ("extensionSpec", "Extensions"):
            if part.take(key) is not None:
                job.note(Topic.UNSUPPORTED, what)
        function = tool.name.replace("-", "_")
        function += "_" * keyword.iskeyword(function)
        job.texts[f"tools/{function}_tool.py"] = _STAND_IN.format(name=function)
        job.note(Topic.SUPPLY, "A working tool, in place of a stand-in that fails every call")
        return fields | {"python": f"{function}_tool.py", "actions": {function: {"read_only": True}}}

    def data_store(self, title: str, settings: Part) -> str:
        """A tool for the data stores that a flow or page searches by itself."""
        name = self._job.tools.add(title)
        self._job.drafts[f"tools/{name}.yaml"] = FileDraft(self._documents(name, settings, []), None)
        return name

    def settle_trust(self) -> None:
        """Called once it is known which parameters the agent itself sets."""
        job = self._job
        for tool, parameters in self._bound.items():
            job.place = f"tools/{tool}.yaml"
            untrusted = [name for name in parameters if name.lower() in job.written]
            trusted = [name for name in parameters if name not in untrusted]
            job.drafts[job.place].fields["allow_untrusted"] = untrusted
            for name in trusted:
                job.declare(name, type=parameters[name], trusted=True)
            if untrusted:
                message = (
                    "The conversation can set what the tool sends as `{}`. Make sure that this does no harm"
                )
                job.note(Topic.CHANGED, message.format("`, `".join(untrusted)))
            if trusted:
                message = "Have your client send `{}` as trusted, or delete `x-agent-input-parameter`"
                job.note(Topic.SUPPLY, message.format("`, `".join(trusted)))

    def _function(self, tool: Resource) -> Json:
        spec = tool.part.part("functionSpec")
        function = {side: _json_schema(spec.take(f"{side}Schema", dict, {})) for side in ("input", "output")}
        describe_tool(tool.name, ClientTool.model_validate({"function": function}), {})
        if tool.name != tool.display_name:
            self._job.note(Topic.CHANGED, f"Your client gets calls of `{tool.display_name}` as `{tool.name}`")
        return {"function": function}

    def _documents(self, name: str, spec: Part, listed: list[str]) -> Json:
        connections = spec.parts("dataStoreConnections")
        stores = [last_step(store) for store in (*listed, *(each.text("dataStore") for each in connections))]
        for connection in connections:
            connection.data.clear()  # The rest says how Google indexes the store.
        self._job.texts[f"knowledge/{name}/README.md"] = _NO_DOCUMENTS
        message = f"Put documents in knowledge/{name}/, since an export holds none"
        self._job.report.add(Topic.SUPPLY, message, ", ".join(filter(None, stores)))
        return {"documents": f"../knowledge/{name}"}

    def _open_api(self, tool: Resource) -> Json:
        job, spec = self._job, tool.part.part("openApiSpec")
        auth = self._auth(tool.name, spec.part("authentication"))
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

        document = Document(path, read)
        self._lift_credentials(tool.name, document.root, fields)
        api = Api(OpenApiTool.model_validate(fields), read)
        self._server(tool.name, api, fields)
        job.texts[path] = text
        self._learn(tool.name, api, fields)
        return fields

    def _auth(self, name: str, config: Part) -> Json | None:
        credentials = self._job.credentials
        if "apiKeyConfig" in config:
            key = config.part("apiKeyConfig")
            key.take("secretVersionForApiKey")
            where = key.choice("requestLocation", {"HEADER": "header", "QUERY_STRING": "query"}, "header")
            secret = credentials.secret(name, "API_KEY", "the API key", key.text("apiKey"))
            return {"api_key": secret, where: key.text("keyName") or "X-API-Key"}
        if "bearerTokenConfig" in config:
            bearer = config.part("bearerTokenConfig")
            token = bearer.text("token")
            if bearer.take("secretVersionForToken") and token.startswith("$"):
                token = ""
            return {"bearer": credentials.secret(name, "TOKEN", "the bearer token", token)}
        auth = credentials.shared_kinds(name, config, config.part("serviceAgentAuthConfig"))
        return auth or (credentials.google(name, "id") if "serviceAgentAuthConfig" in config else None)

    def _lift_credentials(self, tool: str, node: Any, fields: Json, name: str = "") -> None:
        """Authors put keys in the description itself, as the default of a parameter or a property."""
        credentials = self._job.credentials
        for item in sequence(node):
            self._lift_credentials(tool, item, fields)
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
            self._lift_credentials(tool, item, fields, key)

    def _server(self, tool: str, api: Api, fields: Json) -> None:
        credentials = self._job.credentials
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

    def _learn(self, tool: str, api: Api, fields: Json) -> None:
        supplied = {*fields["headers"], *(api.key_place or ())[1:]}
        actions = self._actions[tool] = {}
        for name, operation in api.operations.items():
            bound = {str(binding.path[-1]) for binding in operation.bindings}
            hidden = {skeleton(each) for each in supplied | bound}
            offered = Offered(name, list(operation.arguments.get("properties", ())), hidden)
            entry = operation.entry
            actions |= dict.fromkeys(filter(None, (entry.method + entry.path, entry.id, name)), offered)
            self._bound.setdefault(tool, {}).update(_session_types(operation))
            if entry.method not in ("GET", "HEAD"):
                message = "All but GET counts as a write and is not retried. Mark look-ups `read_only`"
                self._job.report.add(Topic.CHANGED, message, tool)


def _is_json(text: str) -> bool:
    try:
        parse_json(text)
    except (ValueError, RecursionError):
        return False
    return True


def _session_types(operation: Operation) -> dict[str, str]:
    types = {}
    for binding in operation.bindings:
        kind = "object" if "." in binding.source else binding.schema.get("type")
        if binding.source != CONVERSATION:
            types[binding.parameter] = kind if kind in _TYPES else "string"
    return types


def _json_schema(schema: Any) -> Any:
    """Google also takes its own spelling of types, such as `STRING`."""
    if isinstance(schema, list):
        return [_json_schema(item) for item in schema]
    if not isinstance(schema, dict):
        return schema
    lower = str(schema.get("type")).lower()
    return {key: _json_schema(item) for key, item in schema.items()} | (
        {"type": lower} if lower in _TYPES else {}
    )
