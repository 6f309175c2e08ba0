"""Explains a key that its place does not take: it is misspelt, at the wrong level, or for another kind."""

from typing import Any, NamedTuple

from playcall.authoring.yaml_errors import QUOTE_IT
from playcall.playbooks.problem import Keys, nearest, shorten, suggest
from playcall.playbooks.schema_shape import Shape

_ANY_NAME = "NAME"
_MAX_SEARCH_DEPTH = 3
_UBIQUITOUS = ("name", "description")
"""So many places take these keys that naming one would be a guess."""


class UnknownKey(NamedTuple):
    message: str
    mend: str
    meant: str | None = None
    """The key that this one is probably a misspelling of."""


def explain_unknown_key(root: Shape, value: Any, keys: Keys, prefix: Keys) -> UnknownKey:
    """`keys` leads to the key inside `value`, which lies at `prefix` in its file."""
    key, name = str(keys[-1]), f"`{shorten(str(keys[-1]))}`"
    levels = []
    union = root
    for step in keys[:-1]:
        levels.append(union.member_with(value) if isinstance(value, dict) else union)
        union, value = levels[-1].child(step), value[step]
    here = union.member_with(value.keys() - {key})
    home = None if key in _UBIQUITOUS else _home(key, [*levels, here], keys)
    move = ""
    if home is not None:
        path = " ".join(f"{step}:" for step in (*prefix, *home) if isinstance(step, str))
        move = f"Move it under `{path}`" if path else "Move it to the top level of the file"
    if key in union.keys and here is not union:
        kind = here.required[0]
        owners = [member.required[0] for member in union.members if key in member.keys and member.required]
        if key in owners:
            mend = f"Keep one of `{kind}` and {name}."
        else:
            mend = f"{move}." if move else f"Delete it: only `{'` or `'.join(owners)}` takes it."
        return UnknownKey(f"{name} cannot be used beside `{kind}`.", mend)
    meant = nearest(key, here.keys.keys() - {key})
    if move:
        mend = f"Did you mean `{meant}`? If not, {move[0].lower()}{move[1:]}." if meant else f"{move}."
    else:
        mend = suggest(key, here.keys, QUOTE_IT if "string" in union.types and not union.choices else "")
    return UnknownKey(f"{name} is not a known key here.", mend, meant)


def _home(key: str, levels: list[Shape], keys: Keys) -> Keys | None:
    """The nearest place that takes the key. `levels` has the shape at each step of `keys`, from the top."""
    for depth in reversed(range(len(levels))):
        places = [(keys[:depth], levels[depth])]
        for _ in range(_MAX_SEARCH_DEPTH + 1):
            for path, shape in places:
                if key in shape.keys and not _same_place(path, keys[:-1]):
                    return path
            places = [each for path, shape in places for each in _below(path, shape)]
    return None


def _below(path: Keys, shape: Shape) -> list[tuple[Keys, Shape]]:
    steps: list[str | int] = [*shape.keys, _ANY_NAME, 0]
    return [((*path, step), child) for step in steps if (child := shape.child(step)).types]


def _same_place(found: Keys, written: Keys) -> bool:
    return len(found) == len(written) and all(
        step in (other, _ANY_NAME, 0) for step, other in zip(found, written, strict=True)
    )
