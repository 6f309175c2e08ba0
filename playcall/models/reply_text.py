"""Decides how much of an answer's text can be shown while the model is still writing."""

import asyncio
import re
from collections.abc import Callable
from typing import Literal

from playcall.core.model_messages import Thinking
from playcall.models.reasoning_tags import LONGEST_TAG, TAG, Spoken, without_reasoning

HOLD_SECONDS = 2
CLEAN_ANSWERS = 20
"""After reasoning that only a closing tag gave away, this many answers must have none before text streams again."""

Hold = Literal["", "briefly", "always"]
"""Keeps text back until a closing tag or the answer's end shows that it is not reasoning.

With `briefly`, a pause of `HOLD_SECONDS` ends the wait too, since a model reasons without pausing.
"""

# Where a tag or a written call could begin. `[1]` is a citation, and begins neither.
_SUSPECT = re.compile(r"[<{`◁]|\[(?!\d)|(?<![\w-])[\w-]+\(")
_MAX_READINGS = 64
"""Each goes over the whole text again. After this many, the rest waits for the answer's end."""


class Trust:
    """What a model's earlier answers say about whether the start of its next one could be reasoning."""

    def __init__(self, *, from_the_start: bool) -> None:
        self.has_leaked = False
        """An answer has begun with reasoning that only a closing tag gave away."""
        self._at_first = 0 if from_the_start else 1
        self._owed: dict[Thinking | None, int] = {}
        """By thinking level, how many more answers must come without such reasoning."""

    def is_given(self, level: Thinking | None) -> bool:
        return not self._owed.get(level, self._at_first)

    def note(self, level: Thinking | None, spoken: Spoken, *, whole: bool) -> None:
        if spoken.began_inside:
            self._owed[level], self.has_leaked = CLEAN_ANSWERS, True
        elif whole and spoken.text:
            self._owed[level] = max(self._owed.get(level, self._at_first) - 1, 0)


class ReplyText:
    """Passes text on up to its first suspect character. The rest waits until a tag explains it, or for the end."""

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
        self._readings = 0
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
        self._readings += 1
        if self._readings > _MAX_READINGS:
            return
        spoken = self.spoken()
        if spoken.reasoned:
            self.hold = ""
        if not self.hold:
            suspect = _SUSPECT.search(spoken.text)
            caught_up = self.show_all(spoken.text[: suspect.start()] if suspect else spoken.text)
            if caught_up and not (suspect or spoken.unclosed):
                self._flowing, self._blank = bool(spoken.text), not spoken.text

    def spoken(self) -> Spoken:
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
