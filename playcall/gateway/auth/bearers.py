"""The two kinds of credential that Playcall issues itself.

Both are 256 random bits, so a plain hash protects them, and neither needs a secret that gateways share.
"""

import hashlib
import hmac
import secrets
from typing import TYPE_CHECKING, TypeVar

import msgspec

if TYPE_CHECKING:
    from cryptography.hazmat.primitives.ciphers.aead import AESGCM

T = TypeVar("T")

KEY_PREFIX = "pck_"
TOKEN_PREFIX = "pct_"
_NONCE = bytes(12)
"""Each token's cipher key seals one message only."""


def new_credential(prefix: str) -> str:
    return prefix + secrets.token_hex(32)


def digest_of(credential: str) -> str:
    return hashlib.sha256(credential.encode()).hexdigest()


def seal(token: str, value: object) -> bytes:
    """The database has only the token's digest, and its holder has only the token: neither can read this."""
    return _cipher(token).encrypt(_NONCE, msgspec.json.encode(value), None)


def unseal(token: str, sealed: bytes, kind: type[T]) -> T:
    return msgspec.json.decode(_cipher(token).decrypt(_NONCE, sealed, None), type=kind)


def _cipher(token: str) -> "AESGCM":
    from cryptography.hazmat.primitives.ciphers.aead import AESGCM

    return AESGCM(hmac.digest(token.encode(), b"playcall customer token", "sha256"))
