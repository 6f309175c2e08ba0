"""Our errors as Google's status codes.

No error becomes UNAVAILABLE. Google's clients answer that status by sending the request again, and the turn
may have been accepted.
"""

from enum import IntEnum
from typing import NamedTuple

from playcall.core import errors
from playcall.core.logs import log

# gRPC carries the message in a header, and clients refuse large ones.
_MAX_MESSAGE_BYTES = 2000


class Code(IntEnum):
    CANCELLED = 1
    INVALID_ARGUMENT = 3
    DEADLINE_EXCEEDED = 4
    NOT_FOUND = 5
    ALREADY_EXISTS = 6
    PERMISSION_DENIED = 7
    RESOURCE_EXHAUSTED = 8
    FAILED_PRECONDITION = 9
    ABORTED = 10
    UNIMPLEMENTED = 12
    INTERNAL = 13
    UNAUTHENTICATED = 16


class Unsupported(errors.PlaycallError):
    status = 501


class AlreadyExists(errors.Conflict):
    pass


class Status(NamedTuple):
    code: Code
    message: str
    http: int = 500

    def as_json(self) -> dict[str, object]:
        """As `google.rpc.Status`."""
        return {"code": self.code.value, "message": self.message}


_CODES: dict[type, tuple[Code, int]] = {
    errors.BadInput: (Code.INVALID_ARGUMENT, 400),
    errors.Unauthenticated: (Code.UNAUTHENTICATED, 401),
    errors.Forbidden: (Code.PERMISSION_DENIED, 403),
    errors.NotFound: (Code.NOT_FOUND, 404),
    errors.Conflict: (Code.FAILED_PRECONDITION, 400),
    AlreadyExists: (Code.ALREADY_EXISTS, 409),
    errors.Busy: (Code.RESOURCE_EXHAUSTED, 429),
    Unsupported: (Code.UNIMPLEMENTED, 501),
    errors.Unavailable: (Code.DEADLINE_EXCEEDED, 504),
}


def status_of(error: Exception) -> Status:
    """Logs an error that no caller can act on, and tells the caller nothing of it."""
    if (known := next((_CODES[kind] for kind in type(error).__mro__ if kind in _CODES), None)) is None:
        log.error("call failed", exc_info=error)
        return Status(Code.INTERNAL, "Something went wrong. The server's log has the cause.")
    message = str(error).encode(errors="replace")[:_MAX_MESSAGE_BYTES].decode(errors="ignore")
    return Status(known[0], message, known[1])
