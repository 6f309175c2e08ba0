"""Tools with an `openapi` key. To keep `check` quick, only a runner imports httpx and openapi-core."""

from collections.abc import Iterator, Mapping
from pathlib import Path

from playcall.core.errors import DefinitionError
from playcall.playbooks.definitions.base import FromEnvironment
from playcall.playbooks.definitions.tool import OPENAPI_SETTINGS, OpenApiTool
from playcall.playbooks.release import Action
from playcall.tools.openapi.api import Api, base_url
from playcall.tools.openapi.catalogue import METHODS, uncallable
from playcall.tools.openapi.document import AT, Document
from playcall.tools.openapi.operations import Operation
from playcall.tools.openapi.schemas import CONVERSATION
from playcall.tools.paths import read_inside
from playcall.tools.protocol import Resources, Runner, ToolDescription, ToolKind

MAX_DESCRIPTION = 1024


def files_of(definition: OpenApiTool, folder: Path) -> list[str]:
    return list(Api(definition, lambda path: read_inside(folder, path, AT)).document.files)


def describe(name: str, definition: OpenApiTool, files: Mapping[str, bytes]) -> ToolDescription:
    api = Api(definition, files.__getitem__)
    # Only here, and not in `Api`: a release that is already stored must still run.
    if api.document.repeated:
        file, key = api.document.repeated[0]
        raise DefinitionError(
            f"{file} gives `{key}` twice, and the first would be lost",
            mend="Merge the two, or keep one.",
            at=AT,
        )
    operations = api.operations.values()
    if not isinstance(definition.base_url, FromEnvironment):
        for operation in operations:
            _check_base_url(api, operation, definition.base_url)
    bound = {binding.parameter for operation in operations for binding in operation.bindings}
    return ToolDescription(
        [_action(name, api, operation) for operation in operations],
        (*api.warnings, *_ignored(api.document)),
        frozenset(bound - {CONVERSATION, *definition.allow_untrusted}),
    )


def open_runner(definition: OpenApiTool, files: Mapping[str, bytes], resources: Resources) -> Runner:
    from playcall.tools.openapi.runner import OpenApiRunner

    return OpenApiRunner(Api(definition, files.__getitem__), resources.environ)


KIND = ToolKind(definition=OpenApiTool, describe=describe, open_runner=open_runner, files_of=files_of)


def _ignored(document: Document) -> Iterator[DefinitionError]:
    for key in document.root:
        if key in OPENAPI_SETTINGS:
            yield DefinitionError(
                f"`{key}` has no effect in {document.path}", mend="Move it to the tool's file.", at=AT
            )
    for method, path in uncallable(document):
        yield DefinitionError(
            f"`{method}` under {path} is left out: it is no method that Playcall calls",
            mend=f"Write one of: {', '.join(METHODS)}.",
            at=AT,
        )


def _check_base_url(api: Api, operation: Operation, given: str | None) -> None:
    try:
        base_url(operation.entry, given)
    except ValueError as error:
        raise DefinitionError(
            f"{api.document.path} names no server that can be called: {error}"
            if given is None
            else f"base_url is no use: {error}",
            mend="Write `base_url: https://HOST/PATH`, or `base_url: {env: NAME}`.",
            at=AT if given is None else ("base_url",),
        ) from None


def _action(tool: str, api: Api, operation: Operation) -> Action:
    entry = operation.entry
    texts = dict.fromkeys(str(entry.node.get(key) or "").strip() for key in ("summary", "description"))
    results = list(operation.results.values())
    known = (
        results and all(result == results[0] for result in results) and not api.settings(entry.name).fields
    )
    return Action(
        tool=tool,
        name=entry.name,
        description="\n".join(filter(None, texts))[:MAX_DESCRIPTION],
        parameters=operation.arguments,
        result=results[0] if known else {},
        effect="read" if entry.method in ("GET", "HEAD") else "write",
    )
