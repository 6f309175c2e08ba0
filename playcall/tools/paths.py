"""Paths that a tool refers to, none of which may leave the agent folder."""

import posixpath
import re
from pathlib import Path

from playcall.core.errors import DefinitionError

MAX_FILE_BYTES = 20_000_000
_NOT_RELATIVE = re.compile(r"/|[A-Za-z][A-Za-z0-9+.-]*:")


def locate(reference: str, at: tuple[str | int, ...], directory: str = "tools") -> str:
    """The POSIX path inside the agent folder that `reference` means when it is written in `directory`."""
    written = reference.replace("\\", "/")
    path = posixpath.normpath(posixpath.join(directory, written))
    if _NOT_RELATIVE.match(written) or path.split("/")[0] == ".." or "\0" in path:
        raise _outside(reference, at)
    return path


def read_inside(folder: Path, path: str, at: tuple[str | int, ...]) -> bytes:
    """Reads a path that `locate` gave."""
    file = (folder / path).resolve()
    if not file.is_relative_to(folder.resolve()):
        raise _outside(f"{path} (a link)", at)
    if not file.is_file():
        raise DefinitionError(
            f"the agent folder has no file {path}", mend="Paths in a tool file start from tools/.", at=at
        )
    if file.stat().st_size > MAX_FILE_BYTES:
        raise DefinitionError(f"{path} is larger than the limit of {MAX_FILE_BYTES:,} bytes", at=at)
    return file.read_bytes()


def _outside(reference: str, at: tuple[str | int, ...]) -> DefinitionError:
    return DefinitionError(
        f"{reference} is outside the agent folder",
        mend="Copy the file into the agent folder and refer to it by a relative path.",
        at=at,
    )
