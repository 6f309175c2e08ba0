"""Runs a data store's searches. Its documents are indexed once, in the background."""

import asyncio
import posixpath
from collections.abc import Callable, Mapping
from dataclasses import dataclass
from pathlib import PurePosixPath
from typing import Any
from urllib.parse import quote

import msgspec
import numpy as np
from numpy.typing import NDArray

from playcall.core.errors import DefinitionError
from playcall.core.logs import log
from playcall.knowledge.bound_filter import bound_filter
from playcall.knowledge.columns import MetadataColumns
from playcall.knowledge.documents import Document, flatten, read_documents
from playcall.knowledge.passages import VERSION, Passage, passages_of
from playcall.knowledge.search import Snippet, query_of, search_result
from playcall.models.ranking.cache import ContentCache
from playcall.models.ranking.index import PASSAGES, PATIENCE, Index
from playcall.playbooks.definitions.knowledge import DataStoreTool
from playcall.playbooks.filters import AnyOf, Combination, Filter, parse_filter, tests_of
from playcall.playbooks.release import Action
from playcall.tools.protocol import CallContext, NotSent, Resources, ToolError

USER_BONUS = 0.05
"""For a passage whose metadata agrees with `userMetadata`: enough to settle a near tie and no more."""
_BATCH_DOCUMENTS, _BATCH_BYTES = 2000, 500_000

Progress = Callable[[str, int, int], None]
"""Takes the stage (`reading` or `embedding`), how much of it is done, and its total."""


@dataclass(frozen=True)
class _Corpus:
    documents: list[Document]
    columns: MetadataColumns
    passages: list[Passage]
    owners: NDArray[np.intp]
    """The document of each passage."""
    index: Index


class DataStoreRunner:
    def __init__(
        self, definition: DataStoreTool, root: str, files: Mapping[str, bytes], resources: Resources
    ) -> None:
        self._definition = definition
        self._root = root
        self._files = files
        self._embedder = resources.embedder
        self._cache = resources.cache / "knowledge"
        self._listeners: list[Progress] = []
        self._loading: asyncio.Task[_Corpus] | None = None

    async def prepare(self, on_progress: Progress = lambda stage, done, total: None) -> None:
        """Index everything. Searches are answered, by words alone, while embeddings are still to come."""
        self._listeners.append(on_progress)
        try:
            await (await self._corpus()).index.completed()
        finally:
            self._listeners.remove(on_progress)

    async def call(self, action: Action, arguments: dict[str, Any], context: CallContext) -> Any:
        query, definition = query_of(arguments), self._definition
        filters = [bound_filter(definition, context)] if definition.filter else []
        try:
            if asked := (arguments.get("filter") or "").strip():
                filters.append(parse_filter(asked))
            preferred = flatten(arguments.get("userMetadata") or {}, "userMetadata")
        except DefinitionError as error:
            raise ToolError(f"No search was made: {error}. {error.mend}") from None
        try:
            async with asyncio.timeout(action.timeout):
                corpus = await self._corpus()
        except TimeoutError:
            raise NotSent("The documents are still being indexed. Try again shortly.") from None
        among = await asyncio.to_thread(_allowed, corpus, filters) if filters else None
        hits = await corpus.index.best(
            query, limit=5 * definition.snippets, floor=definition.min_relevance, among=among
        )
        known = {name: texts for name, texts in preferred.items() if name in corpus.columns}
        if liked := [AnyOf(name, frozenset(texts)) for name, texts in known.items()]:
            agrees = corpus.columns.matching(Combination("either", tuple(liked)))
            hits.sort(key=lambda hit: -hit.score - USER_BONUS * agrees[corpus.owners[hit.position]])
        distinct: dict[str, Snippet] = {}
        for position, _ in hits:
            snippet = self._snippet(corpus.documents[corpus.owners[position]], corpus.passages[position])
            distinct.setdefault(snippet["text"], snippet)
        return search_result(arguments, list(distinct.values())[: definition.snippets])

    async def aclose(self) -> None:
        if (loading := self._loading) is None:
            return
        loading.cancel()
        for corpus in await asyncio.gather(loading, return_exceptions=True):
            if isinstance(corpus, _Corpus):
                corpus.index.close()

    async def _corpus(self) -> _Corpus:
        self._loading = self._loading or asyncio.create_task(self._load())
        return await asyncio.shield(self._loading)

    def _report(self, stage: str, done: int, total: int) -> None:
        for listener in self._listeners:
            listener(stage, done, total)

    async def _load(self) -> _Corpus:
        documents = await asyncio.to_thread(read_documents, self._root, self._files)
        cache = ContentCache(self._cache / f"passages-{VERSION}.sqlite")
        cut: list[list[Passage]] = []
        while len(cut) < len(documents):
            batch = documents[len(cut) : len(cut) + _BATCH_DOCUMENTS]
            cut += await asyncio.to_thread(_cut_some, batch, cache)
            self._report("reading", len(cut), len(documents))
        columns = await asyncio.to_thread(MetadataColumns, [document.metadata for document in documents])
        index = await Index.build(
            await asyncio.to_thread(_texts, documents, cut),
            self._embedder,
            weight=PASSAGES,
            patience=min(PATIENCE, self._definition.timeout / 4),
            cache=self._cache,
            on_progress=lambda done, total: self._report("embedding", done, total),
        )
        owners = np.repeat(np.arange(len(cut)), [len(passages) for passages in cut])
        return _Corpus(documents, columns, [passage for some in cut for passage in some], owners, index)

    def _snippet(self, document: Document, passage: Passage) -> Snippet:
        uri = document.field("url", "uri")
        if not uri:
            path = document.path.removeprefix(self._root)[1:] or posixpath.basename(document.path)
            base = self._definition.base_url
            uri = posixpath.join(base, quote(path)) if base else path
            if place := f"page={passage.page}" if passage.page else document.place:
                uri += f"#{place}"
        title = ": ".join(_titles(document, passage)) or PurePosixPath(document.path).stem
        return Snippet(title=title, uri=uri, text=passage.text)


def _titles(document: Document, passage: Passage) -> list[str]:
    titles = (document.field("title"), *document.metadata.get("question", ()), *passage.headings)
    return list(filter(None, dict.fromkeys(titles)))


def _texts(documents: list[Document], cut: list[list[Passage]]) -> list[str]:
    """A passage seldom names its subject, so it is indexed together with its titles."""
    return [
        "\n".join([*_titles(document, passage), passage.text])
        for document, passages in zip(documents, cut, strict=True)
        for passage in passages
    ]


def _cut_some(documents: list[Document], cache: ContentCache) -> list[list[Passage]]:
    """Cut the first few documents: enough to be worth a transaction, few enough to show progress."""
    contents, size = [], 0
    for document in documents:
        contents.append(document.format.encode() + b"\0" + document.body)
        if (size := size + len(document.body)) > _BATCH_BYTES:
            break
    rows = cache.results(contents, lambda position: msgspec.json.encode(passages_of(documents[position])))
    cut = [msgspec.json.decode(row, type=list[Passage]) for row in rows]
    for document, passages in zip(documents, cut, strict=False):
        if not passages:
            log.warning("a document has no text to search", document=str(document))
    return cut


def _allowed(corpus: _Corpus, filters: list[Filter]) -> NDArray[np.bool_]:
    combined = Combination("every", tuple(filters))
    for test, _ in tests_of(combined):
        if reason := corpus.columns.why_undecidable(test):
            raise ToolError(f"No search was made: {reason}. Filter without it.")
    return corpus.columns.matching(combined)[corpus.owners]
