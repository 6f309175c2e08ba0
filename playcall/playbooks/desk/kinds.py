"""What can happen to a ticket. Each is a kind of journal fact, and the webhook event of the same name."""

from enum import StrEnum


class Happened(StrEnum):
    OPENED = "ticket.opened"
    CLAIMED = "ticket.claimed"
    RELEASED = "ticket.released"
    TRANSFERRED = "ticket.transferred"
    OVERDUE = "ticket.overdue"
    MESSAGE = "ticket.message"
    """The customer wrote."""
    REPLIED = "ticket.replied"
    NOTED = "ticket.noted"
    ANNOTATED = "ticket.annotated"
    """An event or a timer came, which the bot would have acted on."""
    CLOSED = "ticket.closed"
