"""Tools with a `web_search` key."""

from collections.abc import Mapping

from playcall.core.errors import DefinitionError
from playcall.knowledge.search import search_action
from playcall.playbooks.definitions.knowledge import WebSearchTool
from playcall.tools.protocol import Resources, Runner, ToolDescription, ToolKind


def describe(name: str, definition: WebSearchTool, files: Mapping[str, bytes]) -> ToolDescription:
    if isinstance(definition.base_url, str):
        from playcall.knowledge.web_search_runners import search_url

        if not search_url(definition.base_url) or "@" in definition.base_url:
            raise DefinitionError(
                "base_url must be an http or https URL, with no password in it",
                mend="Write one such as http://localhost:8080, or `{env: SEARXNG_URL}`.",
                at=("base_url",),
            )
    return ToolDescription([search_action(name, definition, "Search the public web.")])


def open_runner(definition: WebSearchTool, files: Mapping[str, bytes], resources: Resources) -> Runner:
    from playcall.knowledge.web_search_runners import GeminiSearch, SearxngSearch

    search = GeminiSearch if definition.web_search == "gemini" else SearxngSearch
    return search(definition, resources.environ)


KIND = ToolKind(definition=WebSearchTool, describe=describe, open_runner=open_runner)
