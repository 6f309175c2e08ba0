"""Decides how much of an answer's text can be shown while the model is still writing."""

import asyncio
import re
from collections.abc import Callable
from typing import Literal

from playcall.core.model_messages import Thinking
from playcall.models.reasoning_tags import LONGEST_TAG, TAG, CleanText, without_reasoning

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
        before, self._tail = self._tail, (self._tail + piece)[-LONGEST_TAG:]
        ends_a_tag = any(tag.end() > len(before) for tag in TAG.finditer(before + piece))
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
