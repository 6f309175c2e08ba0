"""`notify` in agent.yaml: the webhooks that Playcall sends."""

from fnmatch import fnmatchcase
from typing import Annotated
from urllib.parse import urlsplit

from pydantic import AfterValidator, Field, field_validator

from playcall.core.journal import EventKind, TicketEvent
from playcall.playbooks.definitions.base import Definition, Duration, FromEnvironment

UNASKED = "message.sent"
EVENTS = (UNASKED, EventKind.ENDED.value, *(kind.value for kind in TicketEvent))


def _names_events(pattern: str) -> str:
    if not any(fnmatchcase(event, pattern) for event in EVENTS):
        raise ValueError(f"`{pattern}` is no event; choose from {', '.join(EVENTS)}, or ticket.*")
    return pattern


class Notify(Definition):
    url: str | FromEnvironment
    secret: FromEnvironment
    """The variable that holds the signing secret: `whsec_` and 24 to 64 random bytes in base64."""
    events: list[Annotated[str, AfterValidator(_names_events)]] = Field(["*"], min_length=1)
    """Names such as `message.sent`, or patterns such as `ticket.*`."""
    retry_after: Duration = 5
    """The pause after the first failure. It doubles each time, up to an hour."""
    give_up_after: Duration = 3 * 86400

    @field_validator("url")
    @classmethod
    def _is_http(cls, url: str | FromEnvironment) -> str | FromEnvironment:
        if isinstance(url, str):
            parts = urlsplit(url)
            if parts.scheme not in ("http", "https") or not parts.hostname:
                raise ValueError("the URL must start with https:// or http:// and name a host")
            if parts.password:
                raise ValueError("a password is never written in a file; give the URL as {env: NAME}")
        return url

    def wants(self, event: str) -> bool:
        return any(fnmatchcase(event, pattern) for pattern in self.events)
