"""The kinds of channel."""

from collections.abc import Mapping

from playcall.channels.protocol import Channel, ChannelKind
from playcall.core.registry import Registry
from playcall.playbooks.definitions.channel import StoredChannel

CHANNEL_KINDS = Registry(
    "channel", "playcall.channels", ChannelKind, {"webhook": "playcall.channels.webhook:KIND"}
)


def open_channel(stored: StoredChannel, environ: Mapping[str, str]) -> Channel:
    """Raises `SetupError` if the channel's kind is not installed."""
    kind = CHANNEL_KINDS[stored.kind]
    return kind.open(kind.definition.model_validate(stored.settings), environ)
