"""Evaluates the guards of a write. The caller supplies what `grounded` and `once_per` need from the store."""

import hashlib
import re
from collections.abc import Iterable, Iterator, Mapping
from decimal import Decimal
from typing import Any
from unicodedata import normalize

import msgspec
from msgspec.structs import replace

from playcall.core.languages import in_language
from playcall.core.session import Session
from playcall.playbooks.built_in_messages import agreement
from playcall.playbooks.definitions.guards import Approval, Guards
from playcall.playbooks.moves import Question, Reject, UseTool
from playcall.playbooks.release import Action, Release

PLACEHOLDER = re.compile(r"\{([^{}\s]+)\}")
_NUMBER = re.compile(r"(?<![\d.,])\d+(?:[.,]\d+)*")


def use_of(release: Release, action: Action, arguments: dict[str, Any], session: Session) -> UseTool | Reject:
    """Applies the guards to valid arguments, for playbooks, flows and the companion alike."""
    use = UseTool(
        tool=action.tool,
        action=action.name,
        arguments=arguments,
        write=action.effect == "write",
        client=action.runner == "client",
        timeout=action.timeout,
        verbatim=action.search and bool(arguments.get("fallback")),
    )
    if (guards := action.guards) is None:
        return use
    if missing := [path for path in guards.once_per if value_at(arguments, path) in (None, "")]:
        return Reject(problem=f"Refused: {action.name} needs {', '.join(missing)}.")
    if guards.require and _holds(guards.require, action, arguments, session) is not True:
        return Reject(problem=f"Refused: {action.name} is allowed only if {guards.require}.")
    approval = Approval() if guards.approve is True else guards.approve or None
    if approval and approval.when and _holds(approval.when, action, arguments, session) is False:
        approval = None
    return replace(
        use,
        grounded=tuple(guards.grounded),
        once=_once(release, action, [value_at(arguments, path) for path in guards.once_per]),
        question=_question(release, guards, arguments, session.language),
        approval=approval.queue if approval else None,
    )


def value_at(arguments: Mapping[str, Any], path: str) -> Any:
    """An argument, or a part of one, as in `payment.amount`."""
    head, _, rest = path.partition(".")
    return (
        value_at(inner, rest)
        if rest and isinstance(inner := arguments.get(head), dict)
        else arguments.get(path)
    )


def ungrounded_refusal(use: UseTool, found: Iterable[tuple[Any, Any]]) -> str:
    """The refusal of a write with a value that has no source; empty if all have one."""
    if use.grounded and (names := ungrounded(use, found)):
        return (
            f"Refused: neither the customer nor a tool has given this {', '.join(names)}. Ask, or look it up."
        )
    return ""


def repeat_refusal(use: UseTool) -> str:
    return f"Refused: {use.action} has already been done for this, and is allowed only once."


def ungrounded(use: UseTool, sources: Iterable[tuple[Any, Any]]) -> list[str]:
    """The guarded arguments that appear in no source.

    A source is a value and the request that produced it, because an echo of the model's guess proves nothing.
    """
    wanted = [(path, leaf) for path in use.grounded for leaf in _leaves(value_at(use.arguments, path))]
    for given, asked in sources:
        wanted = [(path, leaf) for path, leaf in wanted if not _appears(leaf, given) or _appears(leaf, asked)]
        if not wanted:
            break
    return list(dict.fromkeys(path for path, _ in wanted))


def _holds(condition: str, action: Action, arguments: dict[str, Any], session: Session) -> bool | None:
    """None if it cannot be decided. Only trusted parameters count, since a customer can set the others."""
    from playcall.core.expressions.language import holds
    from playcall.core.expressions.values import Scope, Undecided

    trusted = {name: value for name, value in session.parameters.items() if name in session.trusted}
    names = dict.fromkeys(action.parameters.get("properties", ())) | arguments
    try:
        return holds(condition, Scope(values={"session": {"params": trusted}}, names=names, strict=True))
    except Undecided:
        return None


def _once(release: Release, action: Action, values: list[Any]) -> str:
    """Spellings that an API may take for the same id give the same key."""
    if not values:
        return ""
    things = [
        "".join(_words(str(int(v)) if isinstance(v, float) and v.is_integer() else _text(v))) for v in values
    ]
    return hashlib.sha256(
        msgspec.json.encode([release.agent.name, action.tool, action.name, things])
    ).hexdigest()


def _question(release: Release, guards: Guards, arguments: dict[str, Any], language: str) -> Question | None:
    if not guards.confirm:
        return None
    default = release.agent.language
    template = in_language(guards.confirm, language) or in_language(guards.confirm, default)
    text = PLACEHOLDER.sub(lambda found: _text(value_at(arguments, found[1])), template)
    yes, polite = agreement(language, default)
    return Question(text=text, yes=yes, polite=polite)


def _text(value: Any) -> str:
    if value is None:
        return ""
    return value if isinstance(value, str) else msgspec.json.encode(value, order="sorted").decode()


def _words(text: str) -> list[str]:
    return re.findall(r"[^\W_]+", normalize("NFKC", text).casefold())


def _leaves(value: Any) -> Iterator[str | int | float]:
    if isinstance(value, dict | list):
        for item in value.values() if isinstance(value, dict) else value:
            yield from _leaves(item)
    elif value is not None and not isinstance(value, bool):
        yield value


def _appears(leaf: str | int | float, source: Any) -> bool:
    texts = [normalize("NFKC", str(item)).casefold() for item in _leaves(source)]
    if not isinstance(leaf, str):
        return any(Decimal(str(leaf)) in _numbers(text) for text in texts)
    # `a 1001` and `A1001` are how customers type A-1001.
    body = r"[\W_]{0,2}".join(map(re.escape, "".join(_words(leaf))))
    return bool(body) and any(re.search(rf"(?<![a-z0-9]){body}(?![a-z0-9])", text) for text in texts)


def _numbers(text: str) -> Iterator[Decimal]:
    """Both readings of each, since 1,200 and 12,50 differ by country."""
    for found in _NUMBER.finditer(text):
        for thousands, point in (",.", ".,"):
            if re.fullmatch(rf"(\d+|\d{{1,3}}([{thousands}]\d{{3}})+)([{point}]\d+)?", found[0]):
                yield Decimal(found[0].replace(thousands, "").replace(point, "."))
