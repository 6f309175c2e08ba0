"""Tools with a `documents` key, which search files of the agent folder."""

from collections import Counter
from collections.abc import Iterator, Mapping
from pathlib import Path

from playcall.core.errors import DefinitionError
from playcall.knowledge.bound_filter import bound_tests, check_filter, parameters_of
from playcall.knowledge.documents import READERS, Document, read_documents, suffix
from playcall.knowledge.search import search_action
from playcall.playbooks.definitions.knowledge import DataStoreTool
from playcall.tools.paths import locate, read_inside
from playcall.tools.protocol import Resources, Runner, ToolDescription, ToolKind

_AT = ("documents",)
_UNREAD = {".doc", ".docx", ".json", ".odp", ".ods", ".odt", ".ppt", ".pptx", ".rst", ".rtf", ".xls", ".xlsx"}
"""Formats that an author may expect to be searched, and so draw a warning. Images and the like draw none."""
_MAX_FIELDS_SHOWN = 20
_MAX_WARNINGS = 50


def _root(definition: DataStoreTool) -> str:
    if (root := locate(definition.documents, _AT)) == ".":
        raise DefinitionError(
            "a data store cannot hold the whole agent folder",
            mend="Put the documents in a folder of their own, and write `documents: ../knowledge`.",
            at=_AT,
        )
    return root


def _walk(place: Path) -> Iterator[Path]:
    for entry in sorted(place.iterdir()):
        if entry.name.startswith((".", "~$", "__MACOSX")):
            continue
        if entry.is_dir() and not entry.is_symlink():
            yield from _walk(entry)
        elif entry.is_dir() or suffix(entry.name) in READERS.keys() | _UNREAD:
            yield entry


def files_of(definition: DataStoreTool, folder: Path) -> list[str]:
    root = _root(definition)
    place = folder / root
    paths = [file.relative_to(folder).as_posix() for file in _walk(place)] if place.is_dir() else [root]
    for path in paths:
        read_inside(folder, path, _AT)
    return paths


def describe(name: str, definition: DataStoreTool, files: Mapping[str, bytes]) -> ToolDescription:
    root = _root(definition)
    formats = f"A data store reads {', '.join(READERS)}."
    documents = read_documents(root, files)
    if not documents:
        raise DefinitionError(f"{root} holds no documents", mend=formats, at=_AT)
    inside = [path for path in files if path.startswith(f"{root}/")]
    warnings = [
        DefinitionError(f"{path} is not searched", mend=f"{formats} Save it as one of these.", at=_AT)
        for path in inside
        if suffix(path) in _UNREAD
    ]
    read = {document.path for document in documents}
    empty = [str(document) for document in documents if not document.body.strip()]
    empty += [path for path in inside if suffix(path) in READERS and path not in read]
    warnings += [
        DefinitionError(f"{each} has no text", mend="Fill it in, or remove it.", at=_AT) for each in empty
    ]
    warnings += check_filter(definition.filter, documents)
    fields = ", ".join(_open_fields(definition, documents)[:_MAX_FIELDS_SHOWN])
    hint = f'Seldom needed. Such as field: ANY("a") AND field < 5, on: {fields}.' if fields else "Leave out."
    action = search_action(
        name,
        definition,
        "Search the knowledge base.",
        filter={"type": "string", "description": hint},
        userMetadata={"type": "object", "description": "Known facts about the customer."},
    )
    trusted = parameters_of(definition.filter) - set(definition.allow_untrusted)
    return ToolDescription([action], tuple(warnings[:_MAX_WARNINGS]), trusted)


def _open_fields(definition: DataStoreTool, documents: list[Document]) -> list[str]:
    """The fields that the model may want to filter on, most common first."""
    counts = Counter(name.lower() for document in documents for name in document.metadata)
    hidden = {"title", "question", "url", "uri", "id"}
    hidden |= {test.field.lower() for test, _ in bound_tests(definition.filter)}
    return [field for field, _ in counts.most_common() if field not in hidden]


def open_runner(definition: DataStoreTool, files: Mapping[str, bytes], resources: Resources) -> Runner:
    from playcall.knowledge.data_store_runner import DataStoreRunner

    return DataStoreRunner(definition, _root(definition), files, resources)


KIND = ToolKind(definition=DataStoreTool, describe=describe, open_runner=open_runner, files_of=files_of)
