"""Which files of an agent folder hold definitions, and which look as if they were meant to."""

import re
from collections.abc import Container, Iterator
from pathlib import Path
from typing import Any, get_args, get_origin

from playcall.authoring.findings import Finding
from playcall.playbooks.problem import nearest, suggest
from playcall.playbooks.release import Release

FOLDERS: dict[str, Any] = {
    name: get_args(field.annotation)[1]
    for name, field in Release.model_fields.items()
    if get_origin(field.annotation) is dict and name not in ("actions", "files")
}
"""Each `dict[str, Model]` field of a release is a folder of that name, with one file for each definition."""

_IGNORED = re.compile(r"[.#].*|~\$.*|.*(~|\.(bak|orig|rej|swp|tmp))|__pycache__", re.IGNORECASE)
_YAML = re.compile(r"\.ya?ml$", re.IGNORECASE)
_MEANT_AS_YAML = re.compile(r"\.(json|ya?ml\.txt|y[aml]{1,4})$|^[a-z][^.]*$")
_FOLDER_BY_KEY = {
    "goal": "playbooks/",
    "actions": "playbooks/NAME/, where NAME is its playbook",
    "turns": "tests/, or a folder directly inside that",
    **dict.fromkeys(("openapi", "python", "function", "documents", "web_search"), "tools/"),
}
"""Top-level keys that show where a misplaced file belongs, whatever else it holds."""
_TOP_KEY = re.compile(rb"^(?:\xef\xbb\xbf)?(?!openapi: *\W?\d)([\w-]+):", re.MULTILINE)


class FolderLayout:
    def __init__(self, folder: Path) -> None:
        self.folder = folder
        self.findings: list[Finding] = []

    def named(self, inside: str) -> dict[str, str]:
        """The path of each YAML file directly inside a folder, by the name that it defines."""
        found: dict[str, str] = {}
        for path in self._entries(inside):
            if not _YAML.search(path.name) or path.is_dir() or not (inside or path.stem == "agent"):
                continue
            file = self._relative(path)
            if (first := found.setdefault(path.stem, file)) != file:
                message = f"`{path.stem}` is also defined by {first}."
                self.findings.append(Finding("error", file, 1, message, "Keep one of the two files."))
        return dict(sorted(found.items()))

    def orphans(self, used: Container[str]) -> Iterator[Finding]:
        """Files that nothing reads, although they seem to be part of the agent."""
        playbooks = self.named("playbooks")
        for path in self._entries(""):
            if path.name in FOLDERS and path.is_dir():
                yield from self._orphans_in(path, playbooks, used)
            elif not path.is_dir():
                yield from self._misplaced(path, used)
            elif path.name == "tests":
                # Scenarios are read from tests/ and from the folders directly inside it.
                deep = (each for each in self._files_below(path) if len(each.relative_to(path).parts) > 2)
                yield from (found for each in deep for found in self._misplaced(each, used))
            else:
                files = [each for each in self._entries(path.name) if self._is_unused_yaml(each, used)]
                if files and (meant := nearest(path.name, FOLDERS)):
                    yield self._unread(path, f"Rename the folder to {meant}/.")
                else:
                    yield from (found for each in files for found in self._misplaced(each, used))

    def _orphans_in(self, folder: Path, playbooks: dict[str, str], used: Container[str]) -> Iterator[Finding]:
        for path in self._entries(folder.name):
            if not path.is_dir():
                yield from self._wrong_suffix(path, used)
            elif folder.name == "playbooks" and path.name in playbooks:
                for each in self._entries(self._relative(path)):
                    if each.is_dir():
                        yield self._unread(each, f"Move its examples up into playbooks/{path.name}/.")
                    else:
                        yield from self._wrong_suffix(each, used)
            elif any(self._is_unused_yaml(each, used) for each in self._files_below(path)):
                fix = f"Definitions lie directly in {folder.name}/."
                if folder.name == "playbooks":
                    fix = f"No playbook has this folder's name. {suggest(path.name, playbooks)}"
                yield self._unread(path, fix.strip())

    def _wrong_suffix(self, path: Path, used: Container[str]) -> Iterator[Finding]:
        name = path.name
        if self._relative(path) not in used and _MEANT_AS_YAML.search(name) and not _YAML.search(name):
            yield self._unread(path, f"If it is a definition, name it {name.split('.')[0]}.yaml.")

    def _misplaced(self, path: Path, used: Container[str]) -> Iterator[Finding]:
        if self._is_unused_yaml(path, used) and path.is_file():
            try:
                with path.open("rb") as file:
                    keys = [key.decode() for key in _TOP_KEY.findall(file.read(2**16))]
            except OSError:
                return
            if home := _folder_for(keys):
                yield self._unread(path, f"Move it to {home}.")
            elif path.parent == self.folder and path.stem in FOLDERS:
                yield self._unread(path, f"Give each definition a file of its own in {path.stem}/.")

    def _is_unused_yaml(self, path: Path, used: Container[str]) -> bool:
        return bool(_YAML.search(path.name)) and self._relative(path) not in used

    def _unread(self, path: Path, fix: str) -> Finding:
        kind = "folder" if path.is_dir() else "file"
        return Finding("warning", self._relative(path), 1, f"This {kind} is not read.", fix)

    def _entries(self, inside: str) -> list[Path]:
        try:
            paths = list((self.folder / inside).iterdir())
        except (FileNotFoundError, NotADirectoryError):
            return []
        except OSError as error:
            if inside.split("/")[0] in FOLDERS:
                self.findings.append(Finding("error", inside, 1, f"It cannot be read: {error.strerror}."))
            return []
        return sorted(path for path in paths if not _IGNORED.fullmatch(path.name))

    def _files_below(self, folder: Path) -> Iterator[Path]:
        for path in self._entries(self._relative(folder)):
            if not path.is_dir():
                yield path
            elif not path.is_symlink():
                yield from self._files_below(path)

    def _relative(self, path: Path) -> str:
        return "/".join(path.parts[len(self.folder.parts) :])


def _folder_for(keys: list[str]) -> str:
    """Where a file with these top-level keys belongs; empty if it does not look like a definition."""
    if hints := [key for key in keys if key in _FOLDER_BY_KEY]:
        # Tools and scenarios have `actions` too, so that key counts last.
        return _FOLDER_BY_KEY[min(hints, key="actions".__eq__)]
    own = set(keys) - {"description"}
    fitting = (name for name, model in FOLDERS.items() if own <= getattr(model, "model_fields", {}).keys())
    return " or ".join(f"{name}/" for name in fitting) if own else ""
