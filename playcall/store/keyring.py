"""Encrypts content with AES-256-GCM, under the newest of a list of keys.

Sealed content is `MAGIC`, the key's id, a nonce and the ciphertext. Its place is the associated data,
so it cannot be moved to another row or conversation. Content that does not begin with `MAGIC` is plain.
"""

import hashlib
import os
from base64 import b64decode, urlsafe_b64encode
from collections.abc import Mapping, Sequence

from playcall.core.errors import PlaycallError, SetupError

KEYS = "PLAYCALL_ENCRYPTION_KEYS"
MAGIC = b"\xffPC1"
"""No UTF-8 text begins so."""

_KEY_BYTES, _ID_BYTES, _NONCE_BYTES = 32, 4, 12
_NO_KEY = bytes(_ID_BYTES)
_HEADER = len(MAGIC) + _ID_BYTES


class Damaged(PlaycallError):
    """Sealed content was changed, or moved from its place."""


class Keyring:
    """With no keys, it leaves content as it is."""

    def __init__(self, keys: Sequence[bytes] = ()) -> None:
        self._ciphers = {}
        for key in keys:
            from cryptography.hazmat.primitives.ciphers.aead import AESGCM

            self._ciphers[hashlib.sha256(b"playcall key id" + key).digest()[:_ID_BYTES]] = AESGCM(key)
        self._newest = next(iter(self._ciphers), None)
        self.ids = [key.hex() for key in self._ciphers]
        """Newest first. They are not secret."""

    @classmethod
    def from_environ(cls, environ: Mapping[str, str]) -> "Keyring":
        texts = environ.get(KEYS, "").replace(",", " ").split()
        return cls([_parse(text, number) for number, text in enumerate(texts, 1)])

    def seal(self, content: bytes, *place: object) -> bytes:
        if self._newest is None:
            return MAGIC + _NO_KEY + content if content.startswith(MAGIC) else content
        nonce = os.urandom(_NONCE_BYTES)
        encrypted = self._ciphers[self._newest].encrypt(nonce, content, _bound(place))
        return MAGIC + self._newest + nonce + encrypted

    def open(self, stored: bytes, *place: object) -> bytes:
        if not stored.startswith(MAGIC):
            return stored
        key, rest = stored[len(MAGIC) : _HEADER], stored[_HEADER:]
        if key == _NO_KEY:
            return rest
        self.require([key.hex()])
        from cryptography.exceptions import InvalidTag

        try:
            return self._ciphers[key].decrypt(rest[:_NONCE_BYTES], rest[_NONCE_BYTES:], _bound(place))
        except (InvalidTag, ValueError):
            where = " ".join(map(str, place))
            raise Damaged(f"Encrypted content was changed or moved ({where}).") from None

    def is_current(self, stored: bytes) -> bool:
        return self._newest is not None and stored.startswith(MAGIC + self._newest)

    def require(self, ids: Sequence[str]) -> None:
        if missing := [key for key in ids if key not in self.ids]:
            has = f"holds only {', '.join(self.ids)}" if self.ids else "is not set"
            raise SetupError(
                f"Content is encrypted with key {', '.join(missing)}, but {KEYS} {has}. Add that key to it."
            )


def generate_key() -> str:
    return urlsafe_b64encode(os.urandom(_KEY_BYTES)).decode()


def _parse(text: str, number: int) -> bytes:
    try:
        key = b64decode(text.rstrip("=") + "=", altchars=b"-_", validate=True)
    except ValueError:
        key = b""
    if len(key) != _KEY_BYTES:
        raise SetupError(
            f"Key {number} in {KEYS} is not {_KEY_BYTES} bytes in base64. Make one with `playcall privacy key`."
        )
    return key


def _bound(place: tuple[object, ...]) -> bytes:
    return "\0".join(map(str, place)).encode()
