"""Payloads are JSON, read and written by msgspec. Large ones are compressed; with a key, all are encrypted."""

import zlib
from collections.abc import Sequence
from functools import cache
from typing import Any

import msgspec
from temporalio.api.common.v1 import Payload
from temporalio.converter import (
    DataConverter,
    DefaultFailureConverterWithEncodedAttributes,
    PayloadCodec,
    PayloadConverter,
)

from playcall.engine.records.activities import StepBatch
from playcall.store.keyring import Keyring

_NULL, _JSON, _COMPRESSED, _ENCRYPTED = b"binary/null", b"json/plain", b"json/zlib", b"binary/aes-gcm"
_COMPRESS_FROM = 512
_PLACE = "temporal"


@cache
def _decoder(kind: Any) -> msgspec.json.Decoder[Any]:
    return msgspec.json.Decoder(kind or Any)


def json_of(payload: Payload) -> bytes:
    encoding = payload.metadata.get("encoding")
    if encoding == _ENCRYPTED:  # No codec took it, so there is no key. This raises the error that says so.
        Keyring().open(payload.data, _PLACE)
    return zlib.decompress(payload.data) if encoding == _COMPRESSED else payload.data


def _payload_of(value: Any) -> Payload:
    if value is None:
        return Payload(metadata={"encoding": _NULL})
    # A step batch is a local activity's input, so it never leaves the worker.
    if len(data := msgspec.json.encode(value)) < _COMPRESS_FROM or isinstance(value, StepBatch):
        return Payload(metadata={"encoding": _JSON}, data=data)
    return Payload(metadata={"encoding": _COMPRESSED}, data=zlib.compress(data, 1))


class _Payloads(PayloadConverter):
    """It compresses too, because a codec would cost every workflow task two more passes over its commands."""

    def to_payloads(self, values: Sequence[Any]) -> list[Payload]:
        return list(map(_payload_of, values))

    def from_payloads(self, payloads: Sequence[Payload], type_hints: list[type] | None = None) -> list[Any]:
        kinds = dict(enumerate(type_hints or ()))
        return [
            _decoder(kinds.get(place)).decode(json_of(payload)) if payload.data else None
            for place, payload in enumerate(payloads)
        ]


class _Codec(PayloadCodec):
    def __init__(self, keys: Keyring) -> None:
        self._keys = keys

    async def encode(self, payloads: Sequence[Payload]) -> list[Payload]:
        return [
            Payload(
                metadata={"encoding": _ENCRYPTED}, data=self._keys.seal(payload.SerializeToString(), _PLACE)
            )
            for payload in payloads
        ]

    async def decode(self, payloads: Sequence[Payload]) -> list[Payload]:
        """Those from before a key was set pass unchanged."""
        return [
            Payload.FromString(self._keys.open(payload.data, _PLACE))
            if payload.metadata.get("encoding") == _ENCRYPTED
            else payload
            for payload in payloads
        ]


CONVERTER = DataConverter(payload_converter_class=_Payloads)


def converter_for(keys: Keyring) -> DataConverter:
    if not keys.ids:
        return CONVERTER
    return DataConverter(
        payload_converter_class=_Payloads,
        payload_codec=_Codec(keys),
        failure_converter_class=DefaultFailureConverterWithEncodedAttributes,
    )
