"""A tool file and its OpenAPI file, read together."""

import re
from collections.abc import Callable
from urllib.parse import urlsplit

from playcall.core.errors import DefinitionError
from playcall.core.tokens import estimate_tokens
from playcall.playbooks.definitions.auth import ApiKey
from playcall.playbooks.definitions.tool import OpenApiTool, OperationSettings
from playcall.tools.openapi.catalogue import CatalogueEntry, choose, entries
from playcall.tools.openapi.document import AT, Document, mapping, sequence
from playcall.tools.openapi.operations import PLACEHOLDER, Operation, OperationReader, Unsupported, place
from playcall.tools.paths import locate

LARGE_ACTION_TOKENS = 8000
_UNUSABLE_ID = "an operationId that is too long, repeated or no valid name"


class Api:
    def __init__(self, definition: OpenApiTool, read: Callable[[str], bytes]) -> None:
        self.definition = definition
        self.document = Document(locate(definition.openapi, AT), read)
        self.entries = entries(self.document)
        """Every operation in the file, offered or not."""
        self.key_place = self._key_place()
        self.operations: dict[str, Operation] = {}
        self.warnings: list[DefinitionError] = []
        try:
            self._read_operations()
        except RecursionError:
            raise DefinitionError(f"the schemas in {self.document.path} nest without end", at=AT) from None

    def settings(self, name: str) -> OperationSettings:
        return self.definition.actions.get(name) or OperationSettings()

    def _read_operations(self) -> None:
        definition = self.definition
        supplied = {place("header", name) for name in (*definition.headers, definition.idempotency_header)}
        if self.key_place:
            supplied.add(place(*self.key_place))
        reader = OperationReader(self.document, supplied)
        bound: set[str] = set()
        for entry in choose(self.entries, definition.operations):
            own = self.settings(entry.name)
            try:
                operation, used = reader.read(entry, definition.bind | own.bind, own.arguments)
            except Unsupported as reason:
                self._warn(
                    f"{entry.route} is left out: {reason}", "List the ones you need under `operations`."
                )
                continue
            self.operations[entry.name] = operation
            _check_bound(own.bind, used, ("actions", entry.name, "bind"))
            bound |= used
            if (tokens := estimate_tokens(operation.arguments)) > LARGE_ACTION_TOKENS:
                self._warn(
                    f"the arguments of {entry.name} take about {tokens:,} tokens in every prompt",
                    f"List the ones that the model needs under `actions.{entry.name}.arguments`.",
                )
            if entry.name != entry.id:
                cause = _UNUSABLE_ID if entry.id else "no operationId"
                self._warn(
                    f"{entry.route} has {cause}, so its action is named {entry.name}",
                    "Use that name in examples, or choose an id of up to 64 letters, digits, _ or -.",
                )
        if not self.operations:
            reasons = "".join(f"; {warning}" for warning in self.warnings[:3])
            raise DefinitionError(f"{self.document.path} has no operation that can be called{reasons}", at=AT)
        _check_bound(definition.bind, bound, ("bind",))

    def _warn(self, message: str, mend: str) -> None:
        self.warnings.append(DefinitionError(message, mend=mend, at=AT))

    def _key_place(self) -> tuple[str, str] | None:
        """The location and name under which an API key is sent."""
        auth = self.definition.auth
        if not isinstance(auth, ApiKey):
            return None
        if auth.place:
            return auth.place
        declared = mapping(mapping(self.document.root.get("components")).get("securitySchemes"))
        schemes = map(self.document.follow, declared.values())
        places = {(str(s.get("in")), str(s.get("name"))) for s in schemes if s.get("type") == "apiKey"}
        if len(places) != 1 or min(places)[0] not in ("header", "query", "cookie"):
            raise DefinitionError(
                f"{self.document.path} does not name one place for the API key",
                mend="Add `header: X-API-Key`, `query: NAME` or `cookie: NAME` beside `api_key`.",
                at=("auth",),
            )
        return places.pop()


def base_url(entry: CatalogueEntry, given: str | None) -> str:
    """Where an operation's path starts. Raises `ValueError`, never quoting a URL that may hold a password."""
    server = mapping(next(iter(sequence(entry.node["servers"])), None))
    variables = mapping(server.get("variables"))
    declared = PLACEHOLDER.sub(
        lambda found: str(mapping(variables.get(found[1])).get("default", found[0])),
        str(server.get("url", "")),
    )
    url = (declared if given is None else given).strip().rstrip("/")
    if not re.fullmatch(r"https?://[^\s/?#@{}<>\\]+(/[^\s?#{}\\]*)?", url, re.IGNORECASE):
        raise ValueError("a URL must start with http:// or https://, and have no login, query or placeholder")
    parts = urlsplit(url)
    if not parts.hostname or parts.port == 0:
        raise ValueError("a URL must name a host")
    return url + declared.rstrip("/") if re.match("/[^/]", declared) and not parts.path else url


def _check_bound(bind: dict[str, str], used: set[str], at: tuple[str, ...]) -> None:
    """A misspelt name would leave the real argument to the model."""
    for argument in bind:
        if argument not in used:
            raise DefinitionError(
                f"there is no parameter or body property {argument} to bind",
                mend="Write the API's name first, then the session parameter: `customerId: customer_id`.",
                at=(*at, argument),
            )
