"""Guards: what must be true before a write is sent. The engine enforces them, whatever the model says."""

from playcall.playbooks.definitions.base import Definition


class Approval(Definition):
    when: str = ""
    """A condition, such as `amount > 100`. Left out, every call needs approval."""
    queue: str = ""
    """Left out, the ticket is routed as any other."""


class Guards(Definition):
    require: str = ""
    """A condition on the arguments and trusted parameters, such as `amount <= 200`."""
    grounded: list[str] = []
    """Arguments whose values must have come from the customer, the client or a tool, not from the model."""
    once_per: list[str] = []
    """Arguments that name a thing for which the write happens only once, across all conversations."""
    confirm: str | dict[str, str] = ""
    """A question that the customer must say yes to, or one for each language. `{amount}` is an argument."""
    approve: Approval | bool = False
    """A person must approve the call."""
