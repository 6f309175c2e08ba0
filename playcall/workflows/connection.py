"""Connects gateways and workers to Temporal."""

from temporalio.client import Client

from playcall.playbooks.errors import SetupError
from playcall.workflows.converter import CONVERTER


async def connect_temporal(address: str, *, namespace: str = "default") -> Client:
    try:
        return await Client.connect(address, namespace=namespace, data_converter=CONVERTER)
    except (RuntimeError, ValueError) as error:
        raise SetupError(
            f"Cannot reach Temporal at {address}. Is it running, and is that its HOST:PORT?"
        ) from error
