"""Tools with a `python` key: the public functions of a file in the agent folder."""

import ast
import inspect
import re
import traceback
from collections.abc import Container, Iterator, Mapping
from contextlib import closing
from functools import partial
from pathlib import Path
from types import ModuleType
from typing import Any

from playcall.core.errors import DefinitionError
from playcall.core.threads import in_daemon_thread
from playcall.playbooks.definitions.tool import PythonTool
from playcall.playbooks.problem import suggest
from playcall.playbooks.release import Action
from playcall.tools.modules import Modules, imported_paths
from playcall.tools.paths import locate, read_inside
from playcall.tools.protocol import CallContext, Resources, Runner, ToolDescription, ToolKind
from playcall.tools.signatures import FunctionSignature
from playcall.tools.supervised import SupervisedRunner, explain_error

AT = ("python",)


def files_of(definition: PythonTool, folder: Path) -> list[str]:
    paths = [_entry(definition)]
    for path in paths:
        try:
            candidates = set(imported_paths(path, read_inside(folder, path, AT)))
        except (SyntaxError, ValueError, RecursionError, MemoryError) as error:
            raise DefinitionError(f"{path} is not valid Python: {error}", at=AT) from None
        paths += sorted(other for other in candidates if other not in paths and (folder / other).is_file())
    for index, written in enumerate(definition.data):
        paths.append(locate(written, ("data", index)))
        read_inside(folder, paths[-1], ("data", index))
    return list(dict.fromkeys(paths))


def describe(name: str, definition: PythonTool, files: Mapping[str, bytes]) -> ToolDescription:
    with closing(Modules.open(files)) as modules:
        signatures = _signatures(definition, modules)
        module = modules.load(path := _entry(definition))
        _check_exports(path, module)
    actions = [
        Action(
            tool=name,
            name=key,
            description=s.description,
            parameters=s.parameters,
            result=s.result,
            effect="write",
        )
        for key, s in signatures.items()
    ]
    return ToolDescription(actions, tuple(_omitted_functions(path, files[path], module, signatures)))


def open_runner(definition: PythonTool, files: Mapping[str, bytes], resources: Resources) -> Runner:
    modules = Modules.open(files)
    try:
        runner = PythonRunner(modules, _signatures(definition, modules))
    except BaseException:
        modules.close()
        raise
    return SupervisedRunner(runner, resources.environ, partial(_explain, modules=modules))


KIND = ToolKind(definition=PythonTool, describe=describe, open_runner=open_runner, files_of=files_of)


class PythonRunner:
    def __init__(self, modules: Modules, signatures: dict[str, FunctionSignature]) -> None:
        self._modules, self._signatures = modules, signatures

    async def call(self, action: Action, arguments: dict[str, Any], context: CallContext) -> Any:
        signature = self._signatures[action.name]
        function = partial(signature.function, **signature.keywords(arguments, context))
        output = function() if inspect.iscoroutinefunction(function) else await in_daemon_thread(function)
        return await output if inspect.isawaitable(output) else output

    async def aclose(self) -> None:
        self._modules.close()


def _entry(definition: PythonTool) -> str:
    path = locate(definition.python, AT)
    if not re.fullmatch(r"[^.]+\.py", path):
        raise DefinitionError(f"{path} must end in .py, and have no other dot in its path", at=AT)
    return path


def _signatures(definition: PythonTool, modules: Modules) -> dict[str, FunctionSignature]:
    path = _entry(definition)
    try:
        module = modules.load(path)
    except (Exception, SystemExit) as error:
        raise DefinitionError(f"importing {path} failed: {_explain(error, modules)}", at=AT) from None
    listed = getattr(module, "__all__", None)
    signatures = {}
    for name, function in vars(module).items():
        if not callable(function) or not inspect.isfunction(inspect.unwrap(function)):
            continue
        own = function.__module__ == module.__name__ and not name.startswith("_")
        if own if listed is None else name in listed:
            try:
                if not name.isascii() or len(name) > 64:
                    raise TypeError("its name must be up to 64 ASCII characters")
                if inspect.isgeneratorfunction(function) or inspect.isasyncgenfunction(function):
                    raise TypeError("it yields instead of returning")
                signatures[name] = FunctionSignature(function)
            except (TypeError, NameError) as error:
                raise DefinitionError(
                    f"{name} in {path} cannot be an action: {error}",
                    mend="If the model should not call it, start its name with _.",
                    at=AT,
                ) from None
    if not signatures:
        raise DefinitionError(f"{path} defines no public function", at=AT)
    return signatures


def _check_exports(path: str, module: ModuleType) -> None:
    """A misspelt name in `__all__` would leave its function out."""
    for name in map(str, getattr(module, "__all__", ())):
        if not hasattr(module, name):
            defined = (key for key, value in vars(module).items() if callable(value))
            raise DefinitionError(
                f"`__all__` in {path} lists {name}, which the file does not define",
                mend=suggest(name, defined, "Delete it from the list."),
                at=AT,
            )


def _omitted_functions(
    path: str, source: bytes, module: ModuleType, actions: Container[str]
) -> Iterator[DefinitionError]:
    """A warning for each public `def` that a decorator hides, or that a later one replaces."""
    listed = getattr(module, "__all__", None)
    undecorated: dict[str, int] = {}
    for node in ast.parse(source).body:
        if not isinstance(node, ast.FunctionDef | ast.AsyncFunctionDef):
            continue
        if node.name.startswith("_") if listed is None else node.name not in listed:
            continue
        if node.name not in actions:
            yield DefinitionError(
                f"`{node.name}` in {path} is no action: a decorator or a later line replaces the function",
                mend="Use `functools.wraps` in the decorator. If it is a helper, start its name with _.",
                at=AT,
            )
        elif node.name in undecorated:
            yield DefinitionError(
                f"{path} defines `{node.name}` on line {undecorated[node.name]} and again on line "
                f"{node.lineno}, and only the last is an action",
                mend="Rename or delete one of them.",
                at=AT,
            )
        if not node.decorator_list:  # `@overload` repeats a name on purpose.
            undecorated[node.name] = node.lineno


def _explain(error: BaseException, modules: Modules) -> str:
    """The error, and the last line of the agent's own code that it passed through."""
    if isinstance(error.__cause__, StopIteration):
        error = error.__cause__
    frames = [
        (modules.path_of(frame.filename), frame.lineno) for frame in traceback.extract_tb(error.__traceback__)
    ]
    places = [f" ({path}, line {line})" for path, line in frames if path]
    return explain_error(error) + (places[-1] if places else "")
