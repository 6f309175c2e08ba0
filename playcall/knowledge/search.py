"""What data stores and web search have in common: their action and their result."""

from collections.abc import Mapping, Sequence
from typing import Any, TypedDict

from playcall.playbooks.definitions.knowledge import SearchTool
from playcall.playbooks.release import Action
from playcall.tools.protocol import ToolError


class Snippet(TypedDict):
    title: str
    uri: str
    text: str


_TEXT = {"type": "string"}
_SNIPPET = {"type": "object", "properties": dict.fromkeys(Snippet.__annotations__, _TEXT)}
_RESULT = {
    "type": "object",
    "properties": {"answer": _TEXT, "snippets": {"type": "array", "items": _SNIPPET}},
}


def search_action(name: str, definition: SearchTool, description: str, **further: dict[str, Any]) -> Action:
    properties = {
        "query": _TEXT | {"description": "The question, complete in itself."},
        **further,
        "fallback": _TEXT | {"description": "The reply if nothing is found."},
    }
    return Action(
        tool=name,
        name=name,
        description=definition.description or description,
        parameters={
            "type": "object",
            "properties": properties,
            "required": ["query"],
            "additionalProperties": False,
        },
        result=_RESULT,
        effect="read",
        search=True,
    )


def query_of(arguments: Mapping[str, Any]) -> str:
    query: str = arguments["query"].encode(errors="replace").decode().strip()
    if not query:
        raise ToolError("The query is empty. Say what to search for.")
    return query


def search_result(
    arguments: Mapping[str, Any], snippets: Sequence[Snippet], answer: str = ""
) -> dict[str, Any]:
    """An answer counts only with a source. By default it is the first snippet."""
    if not snippets:
        return {"answer": arguments.get("fallback") or "", "snippets": []}
    return {"answer": answer or snippets[0]["text"], "snippets": list(snippets)}
