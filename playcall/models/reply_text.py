"""Removes the reasoning that a model wrote into its text, and decides how much can be shown while it writes."""

import asyncio
import re
from collections.abc import Callable
from typing import Literal, NamedTuple

from playcall.core.model_messages import Thinking

HOLD_SECONDS = 2
CLEAN_ANSWERS = 20
"""After reasoning with no opening tag, this many answers must be free of it before text is streamed again."""

Hold = Literal["", "briefly", "always"]
"""Buffers text until a closing tag or the answer's end shows that it is not reasoning.

With `briefly`, a pause of `HOLD_SECONDS` ends the wait too, since a model reasons without pausing.
"""

# Where a tag or a written call could begin. `[1]` is a citation, and begins neither.
_SUSPECT = re.compile(r"[<{`◁]|\[(?!\d)|(?<![\w-])[\w-]+\(")
_MAX_SCANS = 64
"""Each scan covers the whole text. After this many, the rest is buffered until the answer ends."""

_NAMES = "think|thinking|thoughts?|reasoning|scratchpad|analysis|reflection|(?:seed|mm):think"
_OPENING = (
    rf"(?i:<\s*(?:{_NAMES})\s*>|<\|(?:begin_of_thought|start_thinking)\|>)"
    r"|\[THINK\]|◁think▷|<\|channel>thought|<\|channel\|>analysis|<unused94>"
)
_CLOSING = (
    rf"(?i:</\s*(?:{_NAMES})\s*>|<\|(?:end_of_thought|end_thinking)\|>)"
    r"|\[/THINK\]|◁/think▷|<channel\|>|<\|channel\|>final<\|message\|>|<unused95>"
    r"|assistantfinal|\[BEGIN FINAL RESPONSE\]"
)
# Some models put these around the reply that follows their reasoning.
_WRAPPER = (
    r"(?i:</?(?:answer|response)>|<\|(?:start|end)_response\|>|<\|(?:begin|end)_of_solution\|>)"
    r"|\[END FINAL RESPONSE\]"
)
_TAG = re.compile(f"(?P<opens>{_OPENING})|(?P<closes>{_CLOSING})|{_WRAPPER}")
_LONGEST_TAG = 40

_QUOTES = "`'\"“‘«"
_IN_A_SENTENCE = re.compile(r"\w $")
_GOES_ON = re.compile(r" [a-z]|[.,?!]")


class CleanText(NamedTuple):
    text: str
    reasoned: bool = False
    unclosed: bool = False
    """The text ends inside reasoning."""
    began_inside: bool = False
    """A closing tag came with no opening one, which the server's chat template had put in the prompt."""


def without_reasoning(raw: str) -> CleanText:
    """Where it is unclear whether text is reasoning, it is taken to be."""
    kept: list[str] = []
    inside: list[str] = []
    start, reasoned, began_inside = 0, False, False
    for tag in _TAG.finditer(raw):
        if inside:
            if tag["closes"]:
                start = tag.end()
                inside.pop()
            elif tag["opens"] and tag[0] not in inside:  # The same tag again is only being mentioned.
                inside.append(tag[0])
        elif not _is_quoted(raw, tag):
            # A closing tag out here ends reasoning that the template opened.
            began_inside |= bool(tag["closes"]) and not reasoned
            if tag["closes"]:
                kept.clear()
            else:
                kept.append(raw[start : tag.start()])
            start, inside = tag.end(), [tag[0]] if tag["opens"] else []
            reasoned |= bool(tag["opens"] or tag["closes"])
    text = "".join(kept) + ("" if inside else raw[start:])
    return CleanText(text.lstrip(), reasoned, bool(inside), began_inside)


def _is_quoted(raw: str, tag: re.Match[str]) -> bool:
    """As in "Type `<think>`" or "You wrote </think> there", where the reply speaks of the tag."""
    before, after = raw[max(tag.start() - 2, 0) : tag.start()], raw[tag.end() : tag.end() + 2]
    if before and after and before[-1] in _QUOTES and after[0] in _QUOTES + "”’»":
        return True
    return bool(_IN_A_SENTENCE.search(before) and _GOES_ON.match(after))


class ReasoningHistory:
    """What a model's earlier answers say about whether the start of its next one could be reasoning."""

    def __init__(self, *, from_the_start: bool) -> None:
        self.has_leaked = False
        """An answer has begun with reasoning that had no opening tag."""
        self._at_first = 0 if from_the_start else 1
        self._clean_needed: dict[Thinking | None, int] = {}
        """By thinking level, how many more answers must come without such reasoning."""

    def allows_streaming(self, level: Thinking | None) -> bool:
        return not self._clean_needed.get(level, self._at_first)

    def note(self, level: Thinking | None, clean: CleanText, *, whole: bool) -> None:
        if clean.began_inside:
            self._clean_needed[level], self.has_leaked = CLEAN_ANSWERS, True
        elif whole and clean.text:
            self._clean_needed[level] = max(self._clean_needed.get(level, self._at_first) - 1, 0)


class ReplyText:
    """Streams text up to a character that may begin a tag or a call, and buffers the rest until that is clear."""

    def __init__(self, on_text: Callable[[str], None], hold: Hold) -> None:
        self.hold = hold
        self._on_text = on_text
        self._pieces: list[str] = []
        self._shown: list[str] = []
        self._flowing = False
        """All text so far has been shown, or has been removed as reasoning."""
        self._blank = not hold
        """There is no text yet, but nothing keeps the next piece back either."""
        self._tail = ""
        self._scans = 0
        self._pause: asyncio.TimerHandle | None = None

    def feed(self, piece: str) -> None:
        self._pieces.append(piece)
        if self._flowing and not (_SUSPECT.search(piece) or piece.startswith("(")):
            self._show(piece)
            return
        before, self._tail = self._tail, (self._tail + piece)[-_LONGEST_TAG:]
        ends_a_tag = any(tag.end() > len(before) for tag in _TAG.finditer(before + piece))
        if self._flowing or ends_a_tag or before.endswith("[") or (self._blank and piece.strip()):
            self._read()
        if self.hold == "briefly":
            self.stop()
            self._pause = asyncio.get_running_loop().call_later(HOLD_SECONDS, self._release)

    def _release(self) -> None:
        self.hold = ""
        self._read()

    def _read(self) -> None:
        self._flowing = self._blank = False
        self._scans += 1
        if self._scans > _MAX_SCANS:
            return
        clean = self.clean()
        if clean.reasoned:
            self.hold = ""
        if not self.hold:
            suspect = _SUSPECT.search(clean.text)
            caught_up = self.show_all(clean.text[: suspect.start()] if suspect else clean.text)
            if caught_up and not (suspect or clean.unclosed):
                self._flowing, self._blank = bool(clean.text), not clean.text

    def clean(self) -> CleanText:
        return without_reasoning("".join(self._pieces))

    def show_all(self, text: str) -> bool:
        """Shows the rest of this text, unless what was shown already has proved to be no part of it."""
        if not text.startswith(shown := "".join(self._shown)):
            return False
        self._show(text[len(shown) :])
        return True

    def _show(self, text: str) -> None:
        if text:
            self._shown.append(text)
            self._on_text(text)

    def stop(self) -> None:
        if self._pause:
            self._pause.cancel()
