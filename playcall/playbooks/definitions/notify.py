"""`notify` in agent.yaml: the webhooks that Playcall sends."""

from fnmatch import fnmatchcase
from typing import Annotated

from pydantic import Field

from playcall.playbooks.definitions.base import Definition, Duration, FromEnvironment
from playcall.playbooks.definitions.channel import (
    EVENTS,
    REPLIED,
    StoredChannel,
    Url,
    WebhookChannel,
    event_pattern,
)
from playcall.playbooks.definitions.channel import UNASKED as UNASKED

_EVENTS = tuple(event for event in EVENTS if event != REPLIED)


class Notify(Definition):
    """A webhook for the client application, which already has the replies to its own turns."""

    url: Url
    """Gets each event as a signed POST."""
    secret: FromEnvironment
    """The variable that holds the signing secret: `whsec_` and 24 to 64 random bytes in base64."""
    events: list[Annotated[str, event_pattern(_EVENTS)]] = Field(["*"], min_length=1)
    """Names such as `message.sent`, or patterns such as `ticket.*`."""
    retry_after: Duration = 5
    """The pause after the first failure. It doubles each time, up to an hour."""
    give_up_after: Duration = 3 * 86400
    """Counted from the event."""

    def as_channel(self) -> StoredChannel:
        events = [event for event in _EVENTS if any(fnmatchcase(event, each) for each in self.events)]
        settings = self.model_dump(exclude={"url", "events"})
        return StoredChannel.of("webhook", WebhookChannel(webhook=self.url, events=events, **settings))
