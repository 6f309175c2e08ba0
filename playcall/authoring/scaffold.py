"""Writes a new agent folder, and the schemas that editors use."""

import json
import re
from pathlib import Path

from playcall.authoring.layout import FolderLayout
from playcall.authoring.schemas import editor_schemas
from playcall.core.errors import Conflict, NotFound, SetupError

_STARTER = Path(__file__).with_name("starter")


def start_agent(folder: Path) -> list[str]:
    """Writes all of the starter agent or, if any of it is in the way, none. Returns the paths written."""
    texts = {
        path.relative_to(_STARTER).as_posix(): path.read_text(encoding="utf-8")
        for path in sorted(_STARTER.rglob("*"))
        if path.suffix in (".yaml", ".py")
    }
    name = folder.resolve().name or "agent"
    written = name if re.fullmatch(r"[A-Za-z][\w-]*", name) else json.dumps(name, ensure_ascii=False)
    texts["agent.yaml"] = texts["agent.yaml"].replace("NAME", written)
    texts |= editor_schemas()
    for file in texts:
        for path in (folder / file, folder / file.replace(".yaml", ".yml")):
            if path.exists() or path.is_symlink():
                raise Conflict(f"{path} exists already, so nothing was written. Choose another folder.")
        for parent in (folder / file).parents:
            if parent.is_file():
                raise Conflict(f"{parent} is a file, so nothing was written. Choose another folder.")
    return _write(folder, texts)


def write_schemas(folder: Path) -> list[str]:
    if not FolderLayout(folder).named(""):
        raise NotFound(f"{folder} has no agent.yaml. Name an agent's folder.")
    return _write(folder, editor_schemas())


def _write(folder: Path, texts: dict[str, str]) -> list[str]:
    try:
        for file, text in texts.items():
            (folder / file).parent.mkdir(parents=True, exist_ok=True)
            (folder / file).write_text(text, encoding="utf-8", newline="\n")
    except OSError as error:
        raise SetupError(f"{error.filename or folder} cannot be written: {error.strerror}.") from error
    return list(texts)
