"""`notify` in agent.yaml: the webhooks that Playcall sends."""

from typing import Annotated

from pydantic import Field

from playcall.playbooks.definitions.base import FromEnvironment
from playcall.playbooks.definitions.channel import (
    EVENTS,
    REPLIED,
    ChannelDefinition,
    StoredChannel,
    Url,
    WebhookChannel,
    event_pattern,
)

_EVENTS = tuple(event for event in EVENTS if event != REPLIED)


class Notify(ChannelDefinition):
    """A webhook for the client application, which already has the replies to its own turns."""

    url: Url
    """Where events are posted. With `{env: NAME}`, a new URL applies to running conversations too."""
    secret: FromEnvironment
    """The variable that holds the signing secret: `whsec_` and 24 to 64 random bytes in base64."""
    events: list[Annotated[str, event_pattern(_EVENTS)]] = Field(["*"], min_length=1)
    """Names such as `message.sent`, or patterns such as `ticket.*`."""

    def as_channel(self) -> StoredChannel:
        events = [event for event in _EVENTS if self.wants(event)]
        settings = self.model_dump(exclude={"url", "events"})
        return StoredChannel.of("webhook", WebhookChannel(webhook=self.url, events=events, **settings))
