"""The Ed25519 key that signs bundles and chain heads. It is a file, so the database never has it."""

import os
import tempfile
from base64 import b64decode, b64encode
from contextlib import suppress
from pathlib import Path

from cryptography.exceptions import InvalidSignature, UnsupportedAlgorithm
from cryptography.hazmat.primitives import serialization
from cryptography.hazmat.primitives.asymmetric.ed25519 import Ed25519PrivateKey, Ed25519PublicKey
from cryptography.hazmat.primitives.serialization import Encoding, NoEncryption, PrivateFormat
from platformdirs import user_data_path

from playcall.core.errors import BadInput, SetupError
from playcall.store.store import Store

SIGNING_KEY = "PLAYCALL_SIGNING_KEY"
_PREFIX = "ed25519:"


class Signer:
    def __init__(self, key: Ed25519PrivateKey) -> None:
        self._key = key
        self.public = _name(key.public_key())

    @classmethod
    def of(cls, store: Store) -> "Signer":
        """The key is made on first use. One that the setting names must exist, or a typo would change the signer."""
        file = key_file(store)
        try:
            if not file.exists() and not store.environ.get(SIGNING_KEY):
                _generate(file)
            key = serialization.load_pem_private_key(file.read_bytes(), None)
        except OSError as error:
            problem = f"Cannot use the signing key {file}: {error.strerror}."
            raise SetupError(f"{problem} See {SIGNING_KEY}.") from error
        except (ValueError, TypeError, UnsupportedAlgorithm):
            key = None
        if not isinstance(key, Ed25519PrivateKey):
            raise SetupError(f"{file} is not an Ed25519 private key in PEM, without a password.")
        return cls(key)

    def sign(self, content: bytes) -> str:
        return b64encode(self._key.sign(content)).decode()


def key_file(store: Store) -> Path:
    if named := store.environ.get(SIGNING_KEY):
        return Path(named)
    beside_store = store.file and store.file.with_suffix(".signing-key")
    return beside_store or user_data_path("playcall") / "signing-key"


def is_signed(content: bytes, signature: str, public: str) -> bool:
    try:
        raw = b64decode(signature, validate=True)
        _parse(public).verify(raw, content)
    except (ValueError, InvalidSignature):
        return False
    return b64encode(raw).decode() == signature  # Base64 has spare bits, and a change to them counts too.


def public_key(given: str) -> str:
    """The name of a public key, given as `ed25519:BASE64` or in PEM."""
    with suppress(ValueError, UnsupportedAlgorithm):
        pem = "-----BEGIN" in given
        key = serialization.load_pem_public_key(given.encode()) if pem else _parse(given.strip())
        if isinstance(key, Ed25519PublicKey):
            return _name(key)
    raise BadInput(f"A signer's key is `{_PREFIX}BASE64`, from `playcall audit key`, or a public key in PEM.")


def _parse(public: str) -> Ed25519PublicKey:
    return Ed25519PublicKey.from_public_bytes(b64decode(public.removeprefix(_PREFIX), validate=True))


def _name(key: Ed25519PublicKey) -> str:
    return _PREFIX + b64encode(key.public_bytes_raw()).decode()


def _generate(file: Path) -> None:
    """The key goes to a temporary file with mode 0600 and is then linked, so racing processes get one key."""
    pem = Ed25519PrivateKey.generate().private_bytes(Encoding.PEM, PrivateFormat.PKCS8, NoEncryption())
    file.parent.mkdir(mode=0o700, parents=True, exist_ok=True)
    with tempfile.NamedTemporaryFile(dir=file.parent, buffering=0) as temporary, suppress(FileExistsError):
        temporary.write(pem)
        os.fsync(temporary.fileno())
        os.link(temporary.name, file)
