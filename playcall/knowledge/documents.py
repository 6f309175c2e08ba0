"""Reads files into documents with metadata. `check` does this too, but does not cut them into passages."""

import csv
import io
import json
import re
from collections.abc import Callable, Iterator, Mapping
from dataclasses import dataclass
from pathlib import PurePosixPath
from typing import Any, Literal

import msgspec

from playcall.core.errors import DefinitionError
from playcall.playbooks.filters import as_text

Metadata = dict[str, list[str]]
"""Values by field. Nested fields have dotted names."""

MAX_METADATA_VALUES = 10_000
MAX_FRONT_MATTER_CHARACTERS = 8000
_FRONT_MATTER = re.compile(r"\s*---[ \t]*\n(.*?)^(?:---|\.\.\.)[ \t]*$", re.DOTALL | re.MULTILINE)
_TEXT_FIELDS = ("content", "text", "body", "answer")
_NAMING_FIELDS = ("title", "question", "url", "uri")
_QUESTIONS, _ANSWERS = {"question", "questions"}, {"answer", "answers"}


@dataclass(frozen=True, slots=True)
class Document:
    path: str
    place: str
    """Where in its file a record is, such as `line=7`."""
    format: Literal["markdown", "text", "html", "pdf", "answer"]
    body: bytes
    metadata: Metadata

    def __str__(self) -> str:
        return f"{self.path} ({self.place.replace('=', ' ')})" if self.place else self.path

    def field(self, *names: str) -> str:
        return next((self.metadata[name][0] for name in names if name in self.metadata), "")


def _error(where: str, message: str, fix: str) -> DefinitionError:
    return DefinitionError(f"{where} {message}", mend=fix, at=("documents",))


def _text(path: str, data: bytes) -> str:
    try:
        return io.TextIOWrapper(io.BytesIO(data), json.detect_encoding(data)).read()
    except UnicodeError:
        raise _error(path, "is not UTF-8 text", "Save it as UTF-8 (in Excel, as CSV UTF-8).") from None


def flatten(fields: Mapping[str, Any], where: str) -> Metadata:
    metadata: Metadata = {}
    waiting = list(fields.items())
    # The list grows as it is walked. YAML's aliases could make it grow without end.
    for name, value in waiting:
        if len(waiting) > MAX_METADATA_VALUES or len(name) > 1000:
            raise _error(where, "has too much metadata", f"Keep it to {MAX_METADATA_VALUES:,} short values.")
        if isinstance(value, dict):
            waiting += [(f"{name}.{key}", item) for key, item in value.items()]
        elif isinstance(value, list):
            waiting += [(name, item) for item in value]
        elif value is not None and (text := as_text(value)):
            metadata.setdefault(name.lower() if name.lower() in _NAMING_FIELDS else name, []).append(text)
    return metadata


def _prose(path: str, data: bytes) -> Iterator[Document]:
    text, fields = _text(path, data), {}
    if found := _FRONT_MATTER.match(text):
        fields, text = _front_matter(path, found[1]), text[found.end() :]
    elif re.match(r"\s*(\+\+\+|---)[ \t]*\n[\w-]+ *[:=]", text):
        # Read as prose, a document marked `audience: internal` would lose its mark.
        raise _error(path, "has front matter that cannot be read", "Write it as YAML between two --- lines.")
    plain = path.lower().endswith(".txt")
    yield Document(path, "", "text" if plain else "markdown", text.encode(), flatten(fields, path))


def _front_matter(path: str, source: str) -> dict[str, Any]:
    import yaml

    fix = "Write lines such as `country: jp`, and put quotes round a value that holds a colon."
    if len(source) > MAX_FRONT_MATTER_CHARACTERS:
        limit = f"{MAX_FRONT_MATTER_CHARACTERS:,} characters"
        raise _error(path, "has too much front matter", f"Keep it to {limit}.")
    try:
        # The base loader leaves every value as text, so Norway's `no` and a postcode's zeros survive.
        fields = yaml.load(source, yaml.CBaseLoader) or {}
    except (yaml.YAMLError, RecursionError) as error:
        problem = getattr(error, "problem", "it is nested too deeply")
        raise _error(path, f"has front matter that is not YAML: {problem}", fix) from None
    if not isinstance(fields, dict):
        raise _error(path, "has front matter with no named fields", fix)
    return fields


def _html(path: str, data: bytes) -> Iterator[Document]:
    from selectolax.lexbor import LexborHTMLParser

    page = LexborHTMLParser(data, encoding=True)
    fields: dict[str, list[str | None]] = {
        "title": [node.text() for node in page.css("head > title")],
        "url": [node.attrs.get("href") for node in page.css("link[rel=canonical]")],
    }
    for node in page.css("meta[name][content]"):
        fields.setdefault(node.attrs.get("name") or "", []).append(node.attrs.get("content"))
    fields.setdefault("language", [node.attrs.get("lang") for node in page.css("html")])
    yield Document(path, "", "html", data, flatten(fields, path))


def _pdf(path: str, data: bytes) -> Iterator[Document]:
    from pypdf import PdfReader

    try:
        reader = PdfReader(io.BytesIO(data))
        reader.get_page(0)
        title = reader.metadata and reader.metadata.title
    # On a damaged file, pypdf lets many kinds of error through.
    except Exception as error:
        fix = "Export it again, with no password."
        raise _error(path, f"cannot be read as a PDF: {error}", fix) from None
    yield Document(path, "", "pdf", data, flatten({"title": title or None}, path))


def _table(path: str, data: bytes) -> Iterator[Document]:
    lines = io.StringIO(_text(path, data)).readlines()
    start, delimiter = _find_header(path, lines)
    rows = csv.reader(lines[start:], delimiter=delimiter, skipinitialspace=True, strict=True)
    fix = "Put double quotes round a cell that holds a comma, a quote or a line break."
    try:
        header = [_column(cell) for cell in next(rows)]
        for number, row in enumerate(rows, start + 2):
            where = f"{path}, row {number},"
            if any(cell.strip() for cell in row[len(header) :]):
                raise _error(where, "has more cells than there are columns", fix)
            fields: dict[str, list[str]] = {}
            for name, cell in zip(header, row, strict=False):
                if name and cell.strip():
                    fields.setdefault(name, []).append(cell.strip())
            # A blank row, a heading between rows or an unanswered question can answer nothing.
            if answer := "\n".join(fields.pop("answer", [])):
                yield Document(path, f"row={number}", "answer", answer.encode(), flatten(fields, where))
    except csv.Error as error:
        raise _error(f"{path}, line {start + rows.line_num},", f"is not CSV: {error}", fix) from None


def _column(cell: str) -> str:
    name = "_".join(cell.split()).lower()
    return "question" if name in _QUESTIONS else "answer" if name in _ANSWERS else name


def _find_header(path: str, lines: list[str]) -> tuple[int, str]:
    for start, line in enumerate(lines[:20]):
        for delimiter in ",;\t|":
            cells = next(csv.reader([line[:10_000]], delimiter=delimiter, skipinitialspace=True), [])
            if {"question", "answer"} <= set(map(_column, cells)):
                return start, delimiter
    raise _error(path, "has no `question` and `answer` columns", "Name them so in its first row.")


def _records(path: str, data: bytes) -> Iterator[Document]:
    for number, line in enumerate(_text(path, data).split("\n"), 1):
        if not line.strip():
            continue
        where = f"{path}, line {number},"
        try:
            fields = msgspec.json.decode(line, type=dict[str, Any])
        except (msgspec.DecodeError, RecursionError) as error:
            raise _error(where, f"is not a JSON object: {error}", "Write one object on each line.") from None
        for wrapper in ("structData", "metadata"):
            if isinstance(fields.get(wrapper), dict):
                fields |= fields.pop(wrapper)
        key = next((key for key in _TEXT_FIELDS if isinstance(fields.get(key), str)), None)
        if key is None:
            raise _error(where, "has no text", f"Put it in one of these fields: {', '.join(_TEXT_FIELDS)}.")
        body = fields.pop(key).encode()
        metadata = flatten(fields, where)
        yield Document(path, f"line={number}", "answer" if key == "answer" else "markdown", body, metadata)


READERS: dict[str, Callable[[str, bytes], Iterator[Document]]] = {
    **dict.fromkeys((".md", ".markdown", ".txt"), _prose),
    **dict.fromkeys((".html", ".htm"), _html),
    ".pdf": _pdf,
    **dict.fromkeys((".csv", ".tsv"), _table),
    **dict.fromkeys((".jsonl", ".ndjson"), _records),
}


def suffix(path: str) -> str:
    return PurePosixPath(path).suffix.lower()


def read_documents(root: str, files: Mapping[str, bytes]) -> list[Document]:
    """The documents at or under `root`. Each gets a `folder` field with the folders between the two."""
    documents = []
    for path in sorted(files):
        if (path == root or path.startswith(f"{root}/")) and suffix(path) in READERS:
            folders = [as_text(folder) for folder in PurePosixPath(path).relative_to(root).parents[:-1]]
            for document in READERS[suffix(path)](path, files[path]):
                if folders:
                    document.metadata["folder"] = folders
                documents.append(document)
    return documents
