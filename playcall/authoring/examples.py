"""A playbook's examples: their names, and the types of the values that they pass to tools and playbooks."""

from collections import Counter
from dataclasses import dataclass
from typing import Any

from playcall.authoring.checks.payloads import ExamplePayloads
from playcall.authoring.yaml_reader import YamlDocument
from playcall.authoring.yaml_types import read_data
from playcall.playbooks.definitions.example import Example
from playcall.playbooks.problem import Keys
from playcall.playbooks.tree import value_at


@dataclass
class ExampleDraft:
    """A valid example and where it is written."""

    example: Example
    document: YamlDocument
    at: Keys
    default_name: str


def finish_examples(playbook: str, drafts: list[ExampleDraft], payloads: ExamplePayloads) -> list[Example]:
    return [
        _typed(playbook, draft, payloads).model_copy(update={"name": name})
        for draft, name in zip(drafts, _unique_names(drafts), strict=True)
    ]


def _unique_names(drafts: list[ExampleDraft]) -> list[str]:
    """A repeated name gets a number, as in `refund (2)`."""
    wanted = [draft.example.name.strip() or draft.default_name for draft in drafts]
    taken = set(wanted)
    uses = Counter[str]()
    names = []
    for name in wanted:
        uses[name] += 1
        while uses[name] > 1 and f"{name} ({uses[name]})" in taken:
            uses[name] += 1
        names.append(f"{name} ({uses[name]})" if uses[name] > 1 else name)
    return names


def _typed(playbook: str, draft: ExampleDraft, payloads: ExamplePayloads) -> Example:
    """Reads each payload again, since only its schema says whether an unquoted `1001` is a number or text."""
    changed: dict[Keys, Any] = {}
    for payload in payloads.of(playbook, draft.example):
        node = draft.document.find(draft.at + payload.at)
        # Where the key is left out or misspelt, `find` returns its parent.
        if payload.value in (None, {}) or not node or node is draft.document.find(draft.at + payload.at[:-1]):
            continue
        if (value := read_data(node, payload.expected.shape)) != payload.value:
            changed[payload.at] = value
    if not changed:
        return draft.example
    fields = draft.example.model_dump()
    for at, value in changed.items():
        value_at(fields, at[:-1])[at[-1]] = value
    return Example.model_validate(fields)
