"""The page size and token of a list request. A token is a number."""

from playcall.core.errors import BadInput
from playcall.dialogflow.wire import Message


def page_of(request: Message, default: int = 100, most: int = 1000, bits: int = 31) -> tuple[int, int | None]:
    size, token = request.page_size, request.page_token
    if size < 0:
        raise BadInput("The page size is negative.")
    if token and not (token.isascii() and token.isdigit() and len(token) < 20 and int(token) < 2**bits):
        raise BadInput("The page token is not one that a page gave.")
    return min(size or default, most), int(token) if token else None
