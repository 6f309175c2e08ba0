"""`channels/NAME.yaml`: where a conversation's outgoing messages and events are delivered."""

from fnmatch import fnmatchcase
from typing import Annotated, Self
from urllib.parse import urlsplit

from pydantic import AfterValidator, Field, JsonValue

from playcall.core.journal import EventKind, TicketEvent
from playcall.playbooks.definitions.base import Definition, Duration, FromEnvironment

UNASKED = "message.sent"
"""The event for messages that no request is waiting for, such as a follow-up or a person's reply."""
REPLIED = "message.replied"
"""The event for the answer to a turn, which the sender of the turn also gets directly."""
EVENTS = (REPLIED, UNASKED, EventKind.ENDED.value, *(kind.value for kind in TicketEvent))


def event_pattern(events: tuple[str, ...]) -> AfterValidator:
    def validate(pattern: str) -> str:
        if not any(fnmatchcase(event, pattern) for event in events):
            raise ValueError(f"`{pattern}` is no event; choose from {', '.join(events)}, or ticket.*")
        return pattern

    return AfterValidator(validate)


def _is_http(url: str | FromEnvironment) -> str | FromEnvironment:
    if isinstance(url, str):
        parts = urlsplit(url)
        if parts.scheme not in ("http", "https") or not parts.hostname:
            raise ValueError("the URL must start with https:// or http:// and name a host")
        if parts.password:
            raise ValueError("a password is never written in a file; give the URL as {env: NAME}")
    return url


Url = Annotated[str | FromEnvironment, AfterValidator(_is_http)]


class ChannelDefinition(Definition):
    """The settings that every kind of channel has."""

    events: list[Annotated[str, event_pattern(EVENTS)]] = Field(["message.*"], min_length=1)
    """Names such as `message.sent`, or patterns such as `ticket.*`."""
    retry_after: Duration = 5
    """The pause after the first failure. It doubles each time, up to an hour."""
    give_up_after: Duration = 3 * 86400
    """How long after the event attempts stop."""

    def wants(self, event: str) -> bool:
        return any(fnmatchcase(event, pattern) for pattern in self.events)


class WebhookChannel(ChannelDefinition):
    webhook: Url
    """The URL that gets each event as a signed POST."""
    secret: FromEnvironment
    """The variable that holds the signing secret: `whsec_` and 24 to 64 random bytes in base64."""


class StoredChannel(ChannelDefinition):
    """A channel as a release holds it, which can be read where the channel's package is not installed."""

    kind: str
    settings: dict[str, JsonValue]
    """The whole definition, with its defaults."""

    @classmethod
    def of(cls, kind: str, definition: ChannelDefinition) -> Self:
        common = {key: getattr(definition, key) for key in ChannelDefinition.model_fields}
        return cls(kind=kind, settings=definition.model_dump(mode="json", by_alias=True), **common)
