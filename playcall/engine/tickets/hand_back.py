"""What the bot is told, at hand-back, of the time when people had the conversation."""

import msgspec

from playcall.core.records import Record
from playcall.engine.records.commands import CompletedWrite
from playcall.playbooks.prompt_notes import clip

MAX_LINE_BYTES = 1500
MAX_BYTES = 6000


class HandBackSummary(Record, frozen=True, kw_only=True):
    """It keeps the latest lines, within a bound, however long people have the conversation."""

    lines: tuple[str, ...] = ()
    left_out: int = 0

    def add(self, who: str, text: str) -> "HandBackSummary":
        return self._with(f"{who}: {quoted(text)}")

    def add_write(self, write: CompletedWrite) -> "HandBackSummary":
        arguments = clip(msgspec.json.encode(write.use.arguments).decode(), MAX_LINE_BYTES)
        result = "it succeeded" if write.certain else "nobody knows whether it happened"
        return self._with(f"{write.use.action} was called with {arguments}, and {result}.")

    def _with(self, line: str) -> "HandBackSummary":
        lines = (*self.lines, line)
        while len(lines) > 1 and len("".join(lines).encode()) > MAX_BYTES:
            lines = lines[1:]
        return HandBackSummary(lines=lines, left_out=self.left_out + len(self.lines) + 1 - len(lines))

    def text(self, *endings: str) -> str:
        opening = "A human colleague had this conversation. Do not repeat what they did."
        gap = f"({self.left_out} earlier lines are left out.)" if self.left_out else ""
        return "\n".join(filter(None, (opening, gap, *self.lines, *endings)))


def quoted(text: str) -> str:
    """As a JSON string, so that a customer cannot write a line in the colleague's name."""
    return msgspec.json.encode(clip(text, MAX_LINE_BYTES)).decode()
