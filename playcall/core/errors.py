"""Errors that a user can act on. Commands print them without a traceback; HTTP uses their `status`."""


class PlaycallError(Exception):
    """The message names the cause and, where there is one, the remedy."""

    status = 500


class BadInput(PlaycallError):
    """The caller sent something that can never work."""

    status = 400


class Unauthenticated(PlaycallError):
    status = 401


class Forbidden(PlaycallError):
    status = 403


class NotFound(PlaycallError):
    status = 404


class Erased(NotFound):
    """The conversation's content is gone, though its chain may still verify."""

    def __init__(self, conversation: str) -> None:
        super().__init__(f"The content of conversation {conversation} has been erased.")


class Conflict(PlaycallError):
    """The request does not fit the state that the thing is in."""

    status = 409


class Ended(Conflict):
    """The conversation is over, and nothing was accepted."""


class TooLarge(BadInput):
    status = 413


class Busy(PlaycallError):
    """Nothing was accepted. Send the same request again shortly."""

    status = 429


class Unavailable(PlaycallError):
    """No answer came in time. The request may have been accepted: send it again with the same id."""

    status = 503


class SetupError(PlaycallError):
    """A setting, a port or an installation stands in the way of starting."""


class DefinitionError(BadInput):
    """A definition cannot be used. `at` is the path of keys to the fault inside its file."""

    def __init__(self, message: str, *, mend: str = "", at: tuple[str | int, ...] = ()) -> None:
        super().__init__(message)
        self.mend = mend
        self.at = at
