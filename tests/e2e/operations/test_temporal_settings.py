import ipaddress
from dataclasses import replace
from datetime import UTC, datetime, timedelta

import grpc
import pytest
from cryptography import x509
from cryptography.hazmat.primitives import hashes
from cryptography.hazmat.primitives.asymmetric import ec
from cryptography.hazmat.primitives.serialization import Encoding, NoEncryption, PrivateFormat
from temporalio.client import TLSConfig

from playcall import Playcall
from playcall.cli.settings import TemporalSettings
from playcall.core.errors import SetupError
from playcall.store.store import Store


def self_signed():
    key, now = ec.generate_private_key(ec.SECP256R1()), datetime.now(UTC)
    name, day = x509.Name.from_rfc4514_string("CN=temporal"), timedelta(days=1)
    builder = x509.CertificateBuilder(name, name, key.public_key(), 1, now - day, now + day)
    loopback = x509.SubjectAlternativeName([x509.IPAddress(ipaddress.ip_address("127.0.0.1"))])
    certificate = builder.add_extension(loopback, critical=False).sign(key, hashes.SHA256())
    return key.private_bytes(Encoding.PEM, PrivateFormat.PKCS8, NoEncryption()), certificate.public_bytes(
        Encoding.PEM
    )


class Recorder(grpc.GenericRpcHandler):
    """Answers every call with an empty message."""

    def __init__(self):
        self.metadata = {}

    def service(self, details):
        async def answer(request, context):
            self.metadata = dict(details.invocation_metadata)
            return b""

        return grpc.unary_unary_rpc_method_handler(answer)


async def test_mutual_tls_and_the_api_key_reach_the_server(tmp_path):
    async with Store.open(tmp_path / "db", migrate=True):
        pass
    key, certificate = self_signed()
    (key_file := tmp_path / "key.pem").write_bytes(key)
    (certificate_file := tmp_path / "certificate.pem").write_bytes(certificate)
    server = grpc.aio.server(handlers=[recorder := Recorder()])
    port = server.add_secure_port(
        "127.0.0.1:0", grpc.ssl_server_credentials([(key, certificate)], certificate, True)
    )
    settings = TemporalSettings(
        f"127.0.0.1:{port}", "shop", False, certificate_file, certificate_file, key_file, "k3y\n"
    )
    await server.start()
    try:
        tls = TLSConfig(server_root_ca_cert=certificate, client_cert=certificate, client_private_key=key)
        async with Playcall.connect(
            temporal=settings.address, database=tmp_path / "db", tls=tls, api_key="py"
        ):
            assert recorder.metadata["authorization"] == "Bearer py"
        await settings.connect()
    finally:
        await server.stop(None)

    assert (recorder.metadata["authorization"], recorder.metadata["temporal-namespace"]) == (
        "Bearer k3y",
        "shop",
    )
    assert "k3y" not in repr(settings)
    with pytest.raises(SetupError, match="together"):
        await replace(settings, private_key=None).connect()


async def test_an_unknown_namespace_is_refused_at_the_start(temporal_address):
    with pytest.raises(SetupError, match="namespace typo"):
        await TemporalSettings(temporal_address, "typo", False, None, None, None, None).connect()
