"""Imports an agent's Python files from a release's bytes, under a package name that is the release's own."""

import ast
import builtins
import importlib
import importlib.abc
import posixpath
import sys
import threading
from collections.abc import Callable, Iterator, Mapping, Sequence
from importlib.machinery import ModuleSpec
from types import ModuleType
from typing import Any

from playcall.playbooks.release import release_id


def imported_paths(path: str, source: bytes) -> Iterator[str]:
    """Every path in the agent folder that the file's import statements could mean."""
    for node in ast.walk(ast.parse(source, path)):
        if isinstance(node, ast.Import):
            names, level = [alias.name for alias in node.names], 0
        elif isinstance(node, ast.ImportFrom):
            names, level = (
                [f"{node.module or ''}.{alias.name}".strip(".") for alias in node.names],
                node.level,
            )
        else:
            continue
        directories = path.split("/")[:-1]
        for start in [directories[: len(directories) + 1 - level]] if level else _search_path(path):
            for name in names:
                parts = [*start, *name.split(".")]
                for end in range(1, len(parts) + 1):
                    yield from (f"{'/'.join(parts[:end])}{suffix}" for suffix in (".py", "/__init__.py"))


def _search_path(path: str) -> list[list[str]]:
    """A plain `import` looks beside the file, then in `tools/`, then at the top of the agent folder."""
    return [path.split("/")[:-1], ["tools"], []]


class Modules(importlib.abc.MetaPathFinder, importlib.abc.Loader):
    """The modules of one release. Its tools share them, and so any state that they keep."""

    _lock = threading.Lock()

    def __init__(self, package: str, files: Mapping[str, bytes]) -> None:
        self._package = package
        self._files = files
        self._users = 0

    @classmethod
    def open(cls, files: Mapping[str, bytes]) -> "Modules":
        package = f"_playcall_release_{release_id(files)}"
        with cls._lock:
            found = next((f for f in sys.meta_path if isinstance(f, cls) and f._package == package), None)
            if found is None:
                # A new list, since other threads may be walking the old one.
                sys.meta_path = [found := cls(package, dict(files)), *sys.meta_path]
            found._users += 1
            return found

    def close(self) -> None:
        with self._lock:
            self._users -= 1
            if not self._users:
                sys.meta_path = [finder for finder in sys.meta_path if finder is not self]
                for name in list(sys.modules):
                    if name.partition(".")[0] == self._package:
                        del sys.modules[name]

    def load(self, path: str) -> ModuleType:
        return importlib.import_module(".".join([self._package, *path.removesuffix(".py").split("/")]))

    def path_of(self, filename: str) -> str | None:
        """The path in the agent folder, if a traceback's file name is one of these modules."""
        package, _, path = filename.replace("\\", "/").partition("/")
        return path if package == self._package else None

    def find_spec(
        self, fullname: str, path: Sequence[str] | None, target: ModuleType | None = None
    ) -> ModuleSpec | None:
        package, *parts = fullname.split(".")
        if package != self._package:
            return None
        stem = "/".join(parts)
        is_package = f"{stem}.py" not in self._files
        if is_package and parts and not self._has_code(stem):
            return None
        origin = posixpath.join(package, stem, "__init__.py") if is_package else f"{package}/{stem}.py"
        spec = ModuleSpec(fullname, self, origin=origin, is_package=is_package)
        spec.has_location = True
        return spec

    def exec_module(self, module: ModuleType) -> None:
        filename = str(module.__file__)
        path = str(self.path_of(filename))
        module.__dict__["__builtins__"] = vars(builtins) | {"__import__": self._importer(path)}
        exec(compile(self._files.get(path, b""), filename, "exec", dont_inherit=True), module.__dict__)

    def get_data(self, filename: str) -> bytes:
        """What `pkgutil.get_data` calls."""
        path = posixpath.normpath(self.path_of(filename) or filename)
        if path not in self._files:
            raise FileNotFoundError(f"{path} is not in the release; list it under `data` in the tool's file")
        return self._files[path]

    def _has_code(self, stem: str) -> bool:
        return any(
            path == f"{stem}.py" or (path.startswith(f"{stem}/") and path.endswith(".py"))
            for path in self._files
        )

    def _importer(self, path: str) -> Callable[..., ModuleType]:
        def import_(
            name: str, globals: Any = None, locals: Any = None, fromlist: Any = (), level: int = 0
        ) -> ModuleType:
            top = name.partition(".")[0]
            for start in () if level or top in sys.stdlib_module_names else _search_path(path):
                stem = "/".join([*start, top])
                # So that tools/stripe.py can import the library that it is named after.
                if f"{stem}.py" != path and self._has_code(stem):
                    prefix = ".".join([self._package, *start])
                    module = builtins.__import__(f"{prefix}.{name}", fromlist=fromlist)
                    return module if fromlist else sys.modules[f"{prefix}.{top}"]
            return builtins.__import__(name, globals, locals, fromlist, level)

        return import_
