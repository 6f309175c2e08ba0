"""Reads the files of an export from a zip or a folder, within limits. Nothing is ever extracted to disk."""

import os
import re
import stat
import zipfile
import zlib
from collections.abc import Callable, Iterator
from functools import partial
from io import FileIO
from pathlib import Path
from typing import IO, NamedTuple

from playcall.core.errors import BadInput, NotFound, TooLarge

MAX_FILES = 50_000
MAX_FILE_BYTES = 20 * 2**20
MAX_TOTAL_BYTES = 256 * 2**20
MAX_PATH = 1024
MAX_FOLDERS = 16

_HOW_TO_EXPORT = (
    "Export the agent again as a JSON package: in the console, choose Export and the data format JSON; "
    "with the API, call ExportAgent with `dataFormat: JSON_PACKAGE`."
)
_IGNORED = re.compile(r"\.git|\.DS_Store|\._.*|__MACOSX|Thumbs\.db|desktop\.ini")
_READ = (".json", ".yaml", ".yml")


class Package(NamedTuple):
    name: str
    """The name of the zip or folder that holds agent.json."""
    files: dict[str, bytes]
    """By POSIX path from agent.json's folder. Files of other types than JSON and YAML are listed as empty."""


class _Member(NamedTuple):
    open: Callable[[], IO[bytes]]
    regular: bool


def read_package(source: Path) -> Package:
    try:
        if source.is_dir():
            return _read(source, _walk(source))
        if not source.exists():
            raise NotFound(f"{source} does not exist. Name an export's zip file or folder.")
        if not source.is_file() or not zipfile.is_zipfile(source):
            raise _not_a_zip(source)
        if source.stat().st_size > MAX_TOTAL_BYTES:
            raise TooLarge(f"{source} is larger than {MAX_TOTAL_BYTES // 2**20} MB.")
        with zipfile.ZipFile(source) as archive:
            return _read(source, _members(archive))
    except (zipfile.BadZipFile, zlib.error, EOFError, NotImplementedError, UnicodeError) as error:
        raise BadInput(f"{source} is a damaged zip file: {error}. Download it again.") from error
    except OSError as error:
        raise BadInput(f"{error.filename or source} cannot be read: {error.strerror}.") from error


def _not_a_zip(source: Path) -> BadInput:
    start = b""
    if source.is_file():
        with source.open("rb") as file:
            start = file.read(256)
    if source.suffix == ".blob" or re.match(rb"\n.{1,12}projects/", start, re.DOTALL):
        return BadInput(f"{source} is a binary blob, whose format Google does not publish. {_HOW_TO_EXPORT}")
    if start.startswith(b"PK"):
        return BadInput(f"{source} is a zip file that has been cut short. Download it again.")
    if source.name == "agent.json":
        return BadInput(f"agent.json is only one file of an export. Name its folder: {source.parent}")
    return BadInput(f"{source} is neither a zip file nor a folder. {_HOW_TO_EXPORT}")


def _walk(folder: Path, inside: str = "") -> Iterator[tuple[str, _Member]]:
    for entry in os.scandir(folder / inside):
        if _IGNORED.fullmatch(entry.name):
            continue
        path = _checked(inside + entry.name)
        if entry.is_dir(follow_symlinks=False):
            yield from _walk(folder, f"{path}/")
        else:
            yield path, _Member(partial(FileIO, entry.path), entry.is_file(follow_symlinks=False))


def _members(archive: zipfile.ZipFile) -> Iterator[tuple[str, _Member]]:
    for member in archive.infolist():
        path = _checked(member.filename.replace("\\", "/").removeprefix("./"))
        if member.flag_bits & 1:
            raise BadInput(f"{archive.filename} has a password. Unpack it, and name the folder.")
        # The other methods decompress without a bound, however little is asked for.
        if member.compress_type not in (zipfile.ZIP_STORED, zipfile.ZIP_DEFLATED):
            raise BadInput(f"{archive.filename} has an unusual compression. Unpack it, and name the folder.")
        if path and not path.endswith("/") and not any(map(_IGNORED.fullmatch, path.split("/"))):
            yield path, _Member(partial(archive.open, member), not stat.S_ISLNK(member.external_attr >> 16))


def _checked(path: str) -> str:
    if len(path) > MAX_PATH or path.count("/") > MAX_FOLDERS:
        limit = f"{MAX_PATH:,} characters or {MAX_FOLDERS} folders"
        raise TooLarge(f"The export has a path of more than {limit}: {path[:80]!r}.")
    if re.match(r"/|[A-Za-z]:/", path) or ".." in path.split("/"):
        raise BadInput(f"The export has a path that leads outside it: {path[:80]!r}.")
    return path


def _read(source: Path, listing: Iterator[tuple[str, _Member]]) -> Package:
    entries: dict[str, _Member] = {}
    for path, entry in listing:
        if entries.setdefault(path, entry) is not entry:
            raise BadInput(f"{source} holds {path!r} twice.")
        if len(entries) > MAX_FILES:
            raise TooLarge(f"{source} holds more than {MAX_FILES:,} files. Name the export's own folder.")
    root = _root(source, list(entries))
    files, room = {}, MAX_TOTAL_BYTES
    for path in sorted(path for path in entries if path.startswith(root)):
        content = files[path.removeprefix(root)] = _content(path, entries[path])
        if (room := room - len(content)) < 0:
            raise TooLarge(f"{source} holds more than {MAX_TOTAL_BYTES // 2**20} MB.")
    return Package(Path(root).name or source.resolve().name.removesuffix(".zip"), files)


def _content(path: str, entry: _Member) -> bytes:
    if not path.lower().endswith(_READ):
        return b""
    if not entry.regular:
        raise BadInput(f"{path!r} is a link or a special file. Put a plain copy in its place.")
    with entry.open() as file:
        content = file.read(MAX_FILE_BYTES + 1)
    if len(content) > MAX_FILE_BYTES:
        raise TooLarge(f"{path!r} is larger than {MAX_FILE_BYTES // 2**20} MB.")
    return content


def _root(source: Path, paths: list[str]) -> str:
    found = sorted(path.removesuffix("agent.json") for path in paths if f"/{path}".endswith("/agent.json"))
    # A playbook may itself be named "agent".
    roots = [root for root in found if not any(root != other and root.startswith(other) for other in found)]
    if len(roots) > 1:
        listed = ", ".join(map(repr, roots[:5]))
        raise BadInput(f"{source} holds {len(roots)} agents, such as {listed}. Name the folder of one.")
    if roots:
        return roots[0]
    if blob := next((path for path in paths if path.endswith(".blob")), None):
        raise BadInput(f"{blob!r} is a binary blob, whose format Google does not publish. {_HOW_TO_EXPORT}")
    if inner := next((path for path in paths if path.endswith(".zip")), None):
        raise BadInput(f"{source} has no agent.json, but holds {inner!r}. Import that file itself.")
    raise BadInput(f"{source} has no agent.json. {_HOW_TO_EXPORT}")
