"""Connects gateways and workers to Temporal."""

import os
from collections.abc import Mapping

from temporalio.client import Client, TLSConfig

from playcall.core.errors import SetupError
from playcall.store.keyring import Keyring
from playcall.temporal.converter import converter_for


async def connect_temporal(
    address: str,
    *,
    namespace: str = "default",
    tls: bool | TLSConfig | None = None,
    api_key: str | None = None,
    environ: Mapping[str, str] = os.environ,
) -> Client:
    converter = converter_for(Keyring.from_environ(environ))
    try:
        return await Client.connect(
            address, namespace=namespace, data_converter=converter, tls=tls, api_key=api_key
        )
    except (RuntimeError, ValueError) as error:
        raise SetupError(
            f"Cannot reach Temporal at {address}. Is it running, and is that its HOST:PORT?"
        ) from error
