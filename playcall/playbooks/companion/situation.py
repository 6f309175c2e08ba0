"""What the companion knows of a conversation at one moment."""

from playcall.playbooks.companion.records import Answer, Suggestion, ToolUse
from playcall.playbooks.machine.state import Session
from playcall.playbooks.messages import Record


class Utterance(Record, frozen=True, kw_only=True):
    id: str
    by: str
    text: str


class Run(Record, frozen=True, kw_only=True):
    """One of the bot's invocations of a playbook."""

    name: str
    finished: bool = False
    """It reached its goal, or gave it up."""
    done: tuple[str, ...] = ()
    """What it has used with success, such as `TOOL:orders` and `PLAYBOOK:refund`."""


class Situation(Record, frozen=True, kw_only=True):
    """Each list holds the latest of its kind, oldest first."""

    session: Session
    profile: str
    owner: str = "person"
    transcript: tuple[Utterance, ...] = ()
    handover: str = ""
    """Why the bot handed the conversation over."""
    runs: tuple[Run, ...] = ()
    deeds: tuple[ToolUse, ...] = ()
    """The tool calls of the bot, and those proposed to people."""
    answers: tuple[Answer, ...] = ()
    suggestions: tuple[Suggestion, ...] = ()

    def said(self, by: str) -> list[str]:
        return [utterance.text for utterance in self.transcript if utterance.by == by]
