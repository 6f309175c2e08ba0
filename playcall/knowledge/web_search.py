"""Tools with a `web_search` key."""

from collections.abc import Mapping
from pathlib import Path

from playcall.core.errors import DefinitionError
from playcall.knowledge.search import search_action
from playcall.playbooks.definitions.knowledge import WebSearchTool
from playcall.tools.protocol import Runner
from playcall.tools.registry import Description, Resources


def files_of(name: str, definition: WebSearchTool, folder: Path) -> list[str]:
    return []


def describe(name: str, definition: WebSearchTool, files: Mapping[str, bytes]) -> Description:
    if isinstance(definition.base_url, str):
        from playcall.knowledge.web import search_url

        if not search_url(definition.base_url) or "@" in definition.base_url:
            raise DefinitionError(
                "base_url must be an http or https URL, with no password in it",
                mend="Write one such as http://localhost:8080, or `{env: SEARXNG_URL}`.",
                at=("base_url",),
            )
    return Description([search_action(name, definition, "Search the public web.")])


def open_runner(
    name: str, definition: WebSearchTool, files: Mapping[str, bytes], resources: Resources
) -> Runner:
    from playcall.knowledge.web import GeminiSearch, SearxngSearch

    return (GeminiSearch if definition.web_search == "gemini" else SearxngSearch)(
        definition, resources.environ
    )
