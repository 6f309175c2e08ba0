"""Turns a document into a model, and pydantic's errors into findings."""

from collections import defaultdict
from typing import Any

from pydantic import ValidationError
from pydantic_core import ErrorDetails

from playcall.authoring.schemas import adapter, shape_of
from playcall.authoring.unknown_keys import explain_unknown_key
from playcall.authoring.yaml_reader import YamlDocument
from playcall.authoring.yaml_types import read_definition
from playcall.playbooks.problem import Keys, shorten, suggest
from playcall.playbooks.schema_shape import Shape
from playcall.playbooks.tree import has_child, value_at

_WANTED = {
    "dict_type": "keys and values",
    "model_type": "keys and values",
    "model_attributes_type": "keys and values",
    "list_type": "a list, with `- ` before each item",
    "string_type": "text",
    **dict.fromkeys(("int_type", "int_parsing", "int_from_float"), "a whole number, with digits only"),
    **dict.fromkeys(("float_type", "float_parsing"), "a number, such as 0.5"),
    **dict.fromkeys(("bool_type", "bool_parsing"), "true or false"),
}


def read_value(document: YamlDocument, model: Any) -> Any:
    """None only if the document could not be parsed, which it has reported."""
    if document.root is None:
        return None
    value = read_definition(document, document.root, shape_of(model))
    # A file that holds only `null` is passed on as text, so that `validate` refuses it.
    return document.root.value if value is None else value


def validate(document: YamlDocument, model: Any, value: Any, prefix: Keys = ()) -> Any:
    """The model for `value`, which lies at `prefix` in the document, or None.

    Errors are reported to the document. The keys at fault are then renamed or dropped in `value`, so that
    the rest of it can still be checked.
    """
    try:
        return adapter(model).validate_python(value)
    except ValidationError as failure:
        errors = _locate_errors(failure.errors(include_url=False), value)
    shape = shape_of(model)
    unknown = {
        keys: explain_unknown_key(shape, value, keys, prefix)
        for keys, error in errors
        if error["type"] == "extra_forbidden"
    }
    renamed = {keys: (*keys[:-1], each.meant) for keys, each in unknown.items() if each.meant}
    for keys, error in errors:
        line = document.line_of(prefix + keys)
        if keys in unknown:
            document.report(line, unknown[keys].message, unknown[keys].mend)
        # A required key that is misspelt has been reported as unknown, and is not also called missing.
        elif not (error["type"] == "missing" and keys in renamed.values()):
            document.report(line, *_explain(error, keys, shape))
    for keys, _ in errors:
        parent = value_at(value, keys[:-1])
        if keys and isinstance(parent, dict) and keys[-1] in parent:
            dropped = parent.pop(keys[-1])
            if keys in renamed:
                parent.setdefault(renamed[keys][-1], dropped)
    try:
        return adapter(model).validate_python(value)
    except ValidationError:
        return None


def _locate_errors(errors: list[ErrorDetails], value: Any) -> list[tuple[Keys, ErrorDetails]]:
    """Each error with its path in the file. A union fails once for each member, so only the closest is kept."""
    unions: dict[Keys, dict[Keys, list[tuple[Keys, ErrorDetails]]]] = defaultdict(lambda: defaultdict(list))
    for error in errors:
        keys: Keys = ()
        union, members, here = None, [], value
        for index, key in enumerate(error["loc"], 1):
            last = index == len(error["loc"])
            if has_child(here, key) and (
                last or isinstance(here[key], dict | list) or _is_label(error, index)
            ):
                keys, here = (*keys, key), here[key]
            elif last and error["type"] == "missing":
                keys = (*keys, key)
            else:
                union = keys if union is None else union
                members.append(key)
        unions[keys if union is None else union][tuple(members[:1])].append((keys, error))

    def distance(found: list[tuple[Keys, ErrorDetails]]) -> tuple[int, int]:
        return -min(len(keys) for keys, _ in found), len(found)

    return [each for members in unions.values() for each in min(members.values(), key=distance)]


def _is_label(error: ErrorDetails, index: int) -> bool:
    """Whether the last step of the error's path is pydantic's label for a union's member, and not a key."""
    return error["type"] not in ("missing", "extra_forbidden") and index == len(error["loc"]) - 1


def _explain(error: ErrorDetails, keys: Keys, shape: Shape) -> tuple[str, str]:
    kind, given = error["type"], error["input"]
    name = next((f"`{shorten(key)}`" for key in reversed(keys) if isinstance(key, str)), "The definition")
    if keys and isinstance(keys[-1], int):
        name = f"An item of {name}"
    if kind == "missing":
        return f"{name} is missing or empty.", f"Give {name} a value."
    if kind in ("enum", "literal_error"):
        fix = suggest(str(given), shape.at(keys).choices) or f"Write {error['ctx']['expected']}."
        return f"`{shorten(str(given))}` is not allowed here.", fix
    if kind in _WANTED:
        known = ", ".join(shape.at(keys).keys)
        fix = f"Write `key: value`, with a space after the colon. The keys are: {known}." if known else ""
        return f"{name} must be {_WANTED[kind]}.", fix if _WANTED[kind] == "keys and values" else ""
    return f"{name}: {error['msg'].removeprefix('Value error, ').rstrip('.')}.", ""
