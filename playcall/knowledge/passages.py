"""Documents cut into passages, each short enough to quote and to embed whole."""

import io
import re
from collections.abc import Iterator
from functools import cache
from itertools import groupby
from typing import TYPE_CHECKING, NamedTuple

from playcall.core.logs import log
from playcall.knowledge.documents import Document

if TYPE_CHECKING:
    from markdown_it import MarkdownIt
    from selectolax.lexbor import LexborNode

VERSION = 1
"""Part of the passage cache's file name. Raise it with any change to how passages are cut."""
MAX_CHARACTERS = 1200

_BREAKS = (r"(?<=\n\n)", r"(?<=[.!?؟।]\s)|(?<=[。！？])|(?<=\n)(?=[-*|\d])", r"(?<=\s)", r"")
_TABLE_HEAD = re.compile(r".*\|.*\n[ :|-]*-[ :|-]*\n")
_COMMENT = re.compile(r"<!--.*?(?:-->|\Z)", re.DOTALL)
_MARKUP = re.compile(r"^[ \t]*[#=<`~-]|<!--", re.MULTILINE)
_NOT_CONTENT = "script, style, noscript, template, svg, nav, body > header, body > footer, [hidden]"
_HEADINGS = {f"h{level}": level for level in range(1, 7)}
_BLOCKS = {
    *("p", "div", "li", "dt", "dd", "tr", "pre", "blockquote", "section", "article", "aside"),
    *("summary", "details", "caption", "figcaption", "address", "ul", "ol", "table", "br", "hr"),
}


class Passage(NamedTuple):
    headings: tuple[str, ...]
    text: str
    page: int = 0


class _TextBlock(NamedTuple):
    text: str
    level: int = 0
    """From 1 to 6 for a heading."""


def passages_of(document: Document) -> list[Passage]:
    """Depends on the document's format and body alone, so the result can be cached under their hash."""
    if document.format == "pdf":
        return _pdf(document)
    if document.format == "html":
        return _sections(_html(document.body))
    text = document.body.decode().strip()
    if document.format == "answer":
        # An answer is delivered whole, unless it is too long to be a reply.
        return [Passage((), piece) for piece in _cut(text, 4 * MAX_CHARACTERS)]
    if document.format == "markdown" and _MARKUP.search(text):
        return _sections(_markdown(text))
    return [Passage((), piece) for piece in _cut(text)]


def _cut(text: str, size: int = MAX_CHARACTERS) -> list[str]:
    return [piece for packed in _pack(text, size, _BREAKS) if (piece := packed.strip())]


def _pack(text: str, size: int, breaks: tuple[str, ...]) -> Iterator[str]:
    """Break at paragraphs; within one that is too long, at sentences; then at words; then anywhere."""
    packed = ""
    for part in re.split(breaks[0], text) if len(text) > size else [text]:
        if len(packed) + len(part) > size:
            yield packed
            packed = ""
        if len(part) <= size:
            packed += part
        elif (head := _TABLE_HEAD.match(part[: size // 2])) and breaks == _BREAKS:
            rows = _pack(part[head.end() :], size - head.end(), (r"(?<=\n)", *breaks[2:]))
            yield from (head[0] + some for some in rows if some.strip())
        else:
            yield from _pack(part, size, breaks[1:])
    yield packed


def _sections(blocks: Iterator[_TextBlock]) -> list[Passage]:
    passages: list[Passage] = []
    trail: list[_TextBlock] = []
    for is_heading, run in groupby((block for block in blocks if block.text), lambda block: block.level > 0):
        if is_heading:
            for heading in run:
                trail = [*(above for above in trail if above.level < heading.level), heading]
        else:
            headings = tuple(heading.text[:200] for heading in trail)
            passages += [Passage(headings, text) for text in _cut("\n\n".join(block.text for block in run))]
    return passages


@cache
def _markdown_parser() -> "MarkdownIt":
    from markdown_it import MarkdownIt

    return MarkdownIt().disable(["inline", "reference"])


def _markdown(text: str) -> Iterator[_TextBlock]:
    text = re.sub(r"\r\n?", "\n", _COMMENT.sub("", text))
    lines = text.split("\n")
    tokens = _markdown_parser().parse(text)
    for position, token in enumerate(tokens):
        if token.type == "heading_open" and not token.level:
            yield _TextBlock(tokens[position + 1].content, _HEADINGS[token.tag])
        elif token.map and not token.level and token.type != "hr":
            yield _TextBlock("\n".join(lines[slice(*token.map)]).strip())


def _html(data: bytes) -> Iterator[_TextBlock]:
    from selectolax.lexbor import LexborHTMLParser

    page = LexborHTMLParser(data, encoding=True)
    for element in reversed(page.css(_NOT_CONTENT)):
        element.decompose()
    words: list[str] = []
    # Text is read in order; None marks the end of a block.
    waiting: list[LexborNode | None] = [None, page.css_first("main") or page.body]
    while waiting:
        if (node := waiting.pop()) is None or node.tag in _BLOCKS or node.tag in _HEADINGS:
            yield _TextBlock(" ".join("".join(words).split()))
            words = []
        if node is None:
            continue
        if node.tag in _HEADINGS:
            yield _TextBlock(" ".join(node.text().split()), _HEADINGS[node.tag])
        elif node.tag == "tr":
            yield _TextBlock(" | ".join(" ".join(cell.text(separator=" ").split()) for cell in node.iter()))
        elif node.is_text_node:
            words.append(node.text_content or "")
        else:
            waiting += [None] * (node.tag in _BLOCKS) + list(node.iter(include_text=True))[::-1]


def _pdf(document: Document) -> list[Passage]:
    from pypdf import PdfReader

    passages: list[Passage] = []
    for number, page in enumerate(PdfReader(io.BytesIO(document.body)).pages, 1):
        try:
            text = page.extract_text().encode(errors="replace").decode()
        # On a damaged page, pypdf lets many kinds of error through.
        except Exception as error:
            log.warning("a page cannot be read", document=document.path, page=number, cause=str(error))
        else:
            passages += [Passage((), piece, number) for piece in _cut(text)]
    return passages
