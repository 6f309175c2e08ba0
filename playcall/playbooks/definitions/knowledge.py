"""Tools that search: an agent's own documents, or the web."""

from typing import Literal, Self

from pydantic import Field, model_validator

from playcall.playbooks.definitions.base import FromEnvironment
from playcall.playbooks.definitions.base_tool import ToolBase


class SearchTool(ToolBase):
    snippets: int = Field(3, ge=1, le=20)
    """The most snippets in a result."""


class DataStoreTool(SearchTool):
    documents: str = Field(min_length=1)
    """A folder of documents, or one document, relative to this file."""
    filter: str = ""
    """Holds for every search, whatever the model asks. In `country: ANY($country)`, a parameter fills it."""
    allow_untrusted: list[str] = []
    """Session parameters that may fill the filter although the customer or the model can set them."""
    min_relevance: float = Field(0.2, ge=0, le=1)
    """A passage that scores less is no answer."""
    base_url: str = ""
    """Goes before a document's path to make its URI, unless the document has a `url` of its own."""


class WebSearchTool(SearchTool):
    web_search: Literal["gemini", "searxng"]
    """Gemini's grounding with Google Search, or a SearXNG server."""
    model: str = ""
    """The Gemini model that searches. By default, the latest Flash model."""
    base_url: str | FromEnvironment | None = None
    """Where the SearXNG server is."""

    @model_validator(mode="after")
    def _settings_fit_the_service(self) -> Self:
        if self.web_search == "searxng" and (self.model or not self.base_url):
            raise ValueError("a SearXNG search needs `base_url`, and takes no `model`")
        if self.web_search == "gemini" and self.base_url:
            raise ValueError("a Gemini search takes no `base_url`; set GOOGLE_GEMINI_BASE_URL for a proxy")
        return self
