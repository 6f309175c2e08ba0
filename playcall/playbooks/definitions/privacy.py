"""The `privacy` section of `agent.yaml`."""

from playcall.playbooks.definitions.base import Definition, Duration


class PrivacySettings(Definition):
    """What is masked in the journal, and when it is erased."""

    mask_cards: bool = True
    """Mask payment card numbers in the journal, wherever they occur."""
    retention: Duration | None = None
    """Erase a conversation's content this long after it ended. Left out, it is kept."""
