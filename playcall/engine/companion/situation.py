"""What the companion knows of a conversation when a job starts."""

from playcall.core.messages import File, Message, Part
from playcall.core.records import Record
from playcall.core.session import Session
from playcall.engine.companion.records import AssistantAnswer, ChosenEntry, Suggestion, ToolUse


def in_words(message: Message) -> str:
    """The message's text, followed by its files and buttons."""
    return " ".join(filter(None, (message.text, *map(_part, message.parts))))


def _part(part: Part) -> str:
    if isinstance(part, File):
        return f"[file: {part.name or part.url}]"
    return f"[buttons: {' | '.join(part.choices)}]"


class PlaybookRun(Record, frozen=True, kw_only=True):
    """One of the bot's invocations of a playbook."""

    name: str
    finished: bool = False
    """It reached its goal, or gave it up before the turn that was escalated."""
    done: tuple[str, ...] = ()
    """What it has used with success, such as `TOOL:orders` and `PLAYBOOK:refund`."""


class Situation(Record, frozen=True, kw_only=True):
    """Each list holds the latest of its kind, oldest first."""

    session: Session
    profile: str
    owner: str = "person"
    transcript: tuple[Message, ...] = ()
    latest: str = ""
    """The id of the turn or reply that holds the last message."""
    handover: str = ""
    """Why the bot handed the conversation over."""
    runs: tuple[PlaybookRun, ...] = ()
    calls: tuple[ToolUse, ...] = ()
    """The tool calls of the bot, and those proposed to people."""
    answers: tuple[AssistantAnswer, ...] = ()
    suggestions: tuple[Suggestion, ...] = ()

    def said(self, by: str) -> list[str]:
        return [message.text for message in self.transcript if message.by == by]

    def stopped_in(self, entry: ChosenEntry) -> PlaybookRun | None:
        """The bot's latest run of this playbook, if it is unfinished."""
        runs = [run for run in self.runs if entry.playbook and run.name == entry.name]
        return runs[-1] if runs and not runs[-1].finished else None

    def priority(self, entry: ChosenEntry) -> int:
        """Highest for the entry last suggested, then for unfinished playbooks from the innermost; else 0."""
        if [given.entry.name for given in self.suggestions if given.entry][-1:] == [entry.name]:
            return len(self.runs) + 1
        return self.runs.index(run) + 1 if (run := self.stopped_in(entry)) else 0
