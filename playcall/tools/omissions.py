"""Finds the functions of a Python tool that their author probably meant as actions, but which are not."""

import ast
from collections.abc import Container, Iterator
from types import ModuleType

from playcall.core.errors import DefinitionError
from playcall.playbooks.problem import suggest

_AT = ("python",)


def check_exports(path: str, module: ModuleType) -> None:
    """A misspelt name in `__all__` would leave its function out."""
    for name in map(str, getattr(module, "__all__", ())):
        if not hasattr(module, name):
            defined = (key for key, value in vars(module).items() if callable(value))
            raise DefinitionError(
                f"`__all__` in {path} lists {name}, which the file does not define",
                mend=suggest(name, defined, "Delete it from the list."),
                at=_AT,
            )


def omitted_functions(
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
                at=_AT,
            )
        elif node.name in undecorated:
            yield DefinitionError(
                f"{path} defines `{node.name}` on line {undecorated[node.name]} and again on line "
                f"{node.lineno}, and only the last is an action",
                mend="Rename or delete one of them.",
                at=_AT,
            )
        if not node.decorator_list:  # `@overload` repeats a name on purpose.
            undecorated[node.name] = node.lineno
