"""Reads and saves single files of an agent folder for the studio, without overwriting another person's edit."""

import codecs
import hashlib
import os
import re
import shutil
import threading
from collections.abc import Iterable
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from pydantic import BaseModel, ValidationError

from playcall.authoring.layout import FOLDERS, FolderLayout
from playcall.authoring.schemas import MODELS, SCHEMA_FOLDER
from playcall.authoring.validation import read_value, validate
from playcall.authoring.yaml_edits import splice
from playcall.authoring.yaml_reader import YamlDocument, YamlNode, with_plain_spaces
from playcall.authoring.yaml_writer import to_yaml
from playcall.core.errors import BadInput, Conflict, NotFound
from playcall.playbooks.problem import Keys
from playcall.playbooks.tree import children
from playcall.tools.paths import read_inside

_NAME = r"[^\x00-\x1f/\\:.#~][^\x00-\x1f/\\:]{0,199}"
_PATH = re.compile(
    rf"(?:agent|(?P<kind>tests|{'|'.join(FOLDERS)})/{_NAME}|(?P<example>playbooks)/{_NAME}/{_NAME})\.(?i:ya?ml)"
)
_WITH_FORMS = {kind: MODELS[kind] for kind in ("playbooks", "companions", "profiles", "examples")}
_writing = threading.Lock()


@dataclass(frozen=True)
class DefinitionFile:
    path: str
    version: str
    """The hash of its content. A change names the version that it was made to."""
    text: str
    value: Any
    """Its definition, with every default. None for kinds that have no form, and for a file with errors."""


def definition_paths(folder: Path) -> list[str]:
    layout = FolderLayout(folder)
    places = ["", "tests", *FOLDERS, *(f"playbooks/{name}" for name in layout.named("playbooks"))]
    return only_definitions(path for place in places for path in layout.named(place).values())


def only_definitions(paths: Iterable[str]) -> list[str]:
    return sorted(filter(_PATH.fullmatch, paths))


def file_of(path: str, data: bytes) -> DefinitionFile:
    try:
        text = data.decode("utf-8-sig").replace("\r\n", "\n")
    except UnicodeDecodeError:
        raise BadInput(f"{path} is not UTF-8 text. Save it as UTF-8.") from None
    return DefinitionFile(
        path, _version(data), text, _read(path, text)[0] if _kind(path) in _WITH_FORMS else None
    )


def read_file(folder: Path, path: str) -> DefinitionFile:
    if (data := _stored(folder, path)) is None:
        raise NotFound(f"The agent has no file {path}.")
    return file_of(path, data)


def save_text(folder: Path, path: str, version: str | None, text: str) -> str:
    """`version` is None for a new file. Returns the new version. Line ends, byte-order mark and mode are kept."""
    with _writing:
        before = _require_version(folder, path, version) or b""
        data = text.replace("\r\n", "\n").replace("\n", "\r\n" if b"\r\n" in before else "\n").encode()
        data = codecs.BOM_UTF8 * before.startswith(codecs.BOM_UTF8) + data
        target = (folder / path).resolve()
        temporary = target.with_name(f".{os.getpid()}.tmp")
        try:
            target.parent.mkdir(parents=True, exist_ok=True)
            with temporary.open("wb") as file:
                file.write(data)
                file.flush()
                os.fsync(file.fileno())
            if version is not None:
                shutil.copymode(target, temporary)
            _require_version(folder, path, version)
            temporary.replace(target)
        except OSError as error:
            raise BadInput(f"{path} cannot be written: {error.strerror}.") from error
        finally:
            if temporary.exists():
                temporary.unlink()
    return _version(data)


def save_value(folder: Path, path: str, version: str | None, value: Any) -> str:
    """Saves what a form holds. Only the lines of what has changed are rewritten."""
    stored, kind = _require_version(folder, path, version), _kind(path)
    if kind not in _WITH_FORMS:
        raise BadInput(f"{path} can only be edited as text.")
    definition = definition_from(_WITH_FORMS[kind], value)
    text = to_yaml(definition, schema=f"{'../' * path.count('/')}{SCHEMA_FOLDER}/{kind}.json")
    wanted, errors = _read(path, text)
    if wanted is None:
        raise BadInput(f"Nothing was saved. {errors}")
    if stored is not None:
        current = file_of(path, stored)
        text = current.value and splice(with_plain_spaces(current.text), to_yaml(current.value), text)
        if not text or _read(path, text)[0] != wanted:
            raise BadInput(f"{path} is written in a way that the form cannot change safely. Edit it as YAML.")
    return save_text(folder, path, version, text)


def remove(folder: Path, path: str, version: str) -> None:
    with _writing:
        _require_version(folder, path, version)
        try:
            (folder / path).unlink()
        except OSError as error:
            raise BadInput(f"{path} cannot be removed: {error.strerror}.") from error


def definition_from(model: type[BaseModel], value: Any) -> Any:
    """Validates what a form holds."""
    try:
        return model.model_validate(value)
    except ValidationError as error:
        first = error.errors()[0]
        place = " › ".join(str(key + 1 if isinstance(key, int) else key) for key in first["loc"])
        raise BadInput(f"{place}: {first['msg'].removeprefix('Value error, ')}.") from None


def keys_at(file: DefinitionFile, lines: Iterable[int]) -> list[Keys]:
    """For each line, the path of keys to what is written there."""
    document = YamlDocument(file.path)
    document.parse(file.text.encode())
    return [_keys_at(document.root, line) for line in lines]


def _keys_at(node: YamlNode | None, line: int) -> Keys:
    begun = [(key, child) for key, child in children(node and node.value) if child.line <= line]
    return (begun[-1][0], *_keys_at(begun[-1][1], line)) if begun else ()


def _kind(path: str) -> str:
    if not (found := _PATH.fullmatch(path)):
        raise BadInput(
            f"{path[:200]!r} is not the name of a definition's file, such as playbooks/refund.yaml."
        )
    return "examples" if found["example"] else found["kind"] or "agent"


def _stored(folder: Path, path: str) -> bytes | None:
    _kind(path)
    target = (folder / path).resolve()
    if not target.is_relative_to(folder.resolve()):
        raise BadInput(f"{path} is a link that leads out of the agent folder.")
    try:
        return read_inside(folder, path, ()) if target.exists() else None
    except OSError as error:
        raise BadInput(f"{path} cannot be read: {error.strerror}.") from error


def _require_version(folder: Path, path: str, version: str | None) -> bytes | None:
    data = _stored(folder, path)
    if data is not None and version is None:
        raise Conflict(f"{path} exists. Choose another name.")
    if version != (None if data is None else _version(data)):
        raise Conflict(f"{path} has been {'removed' if data is None else 'changed'} since you opened it.")
    return data


def _version(data: bytes) -> str:
    return hashlib.sha256(data).hexdigest()


def _read(path: str, text: str) -> tuple[Any, str]:
    """The definition in a file's text, or None and the messages of its errors."""
    document, model = YamlDocument(path), _WITH_FORMS[_kind(path)]
    document.parse(text.encode())
    value = read_value(document, model)
    definition = None if value is None else validate(document, model, value)
    errors = " ".join(found.message for found in document.findings if found.severity == "error")
    return None if errors else definition, errors
