"""`serve` and `dev` as real processes, with a client that has changed only its endpoint and credential."""

import asyncio
import ipaddress
import os
import re
import signal
import sys
from contextlib import ExitStack
from datetime import UTC, datetime, timedelta

import pytest
from cryptography import x509
from cryptography.hazmat.primitives import hashes, serialization
from cryptography.hazmat.primitives.asymmetric import ec

from playcall.core.journal import EventKind
from tests.support.cli import PLAYCALL
from tests.support.engine import eventually
from tests.support.google_clients import AGENT, Google, texts

CLIENT = """
import sys
from google.cloud.dialogflowcx_v3 import SessionsClient
from google.oauth2.credentials import Credentials

endpoint, key, session = sys.argv[1:]
client = SessionsClient(credentials=Credentials(token=key), client_options={"api_endpoint": endpoint})
query = {"text": {"text": "refund it"}, "language_code": "en"}
response = client.detect_intent({"session": session, "query_input": query})
print(response.query_result.response_messages[0].text.text[0])
"""
ENVIRON = {
    name: value
    for name, value in os.environ.items()
    if not re.search(r"(?i)^PLAYCALL_|^GOOGLE_|_proxy$", name)
}


def self_signed(folder):
    key, now = ec.generate_private_key(ec.SECP256R1()), datetime.now(UTC)
    name = x509.Name([x509.NameAttribute(x509.NameOID.COMMON_NAME, "playcall-test")])
    certificate = (
        x509.CertificateBuilder(name, name, key.public_key(), 1, now - timedelta(1), now + timedelta(1))
        .add_extension(
            x509.SubjectAlternativeName([x509.IPAddress(ipaddress.ip_address("127.0.0.1"))]), False
        )
        .sign(key, hashes.SHA256())
    )
    pem, paths = serialization.Encoding.PEM, (folder / "certificate.pem", folder / "key.pem")
    paths[0].write_bytes(certificate.public_bytes(pem))
    paths[1].write_bytes(
        key.private_bytes(pem, serialization.PrivateFormat.PKCS8, serialization.NoEncryption())
    )
    return paths


@pytest.fixture
async def start():
    started = []

    async def start(*arguments, **environ):
        pipe = asyncio.subprocess.PIPE
        started.append(
            await asyncio.create_subprocess_exec(*arguments, stdout=pipe, stderr=pipe, env=ENVIRON | environ)
        )
        return started[-1]

    yield start
    for process in started:
        if process.returncode is None:
            process.kill()
        await process.communicate()


@pytest.mark.sqlite
async def test_over_tls_a_gateway_killed_mid_turn_is_retried_without_a_second_turn(
    engine, start, temporal_address
):
    await engine.deploy()
    release = asyncio.Event()

    async def slow(asked):
        await release.wait()
        return "Refunded."

    engine.model.script = slow
    certificate, key = self_signed(engine.folder)

    async def gateway(port):
        process = await start(
            *(PLAYCALL, "serve", "--port", "0", "--data", engine.folder, "--temporal", temporal_address),
            *("--task-queue", engine.tuning.task_queue, "--task-timeout", "20"),
            *("--grpc-port", port, "--grpc-certificate", certificate, "--grpc-key", key),
        )
        async for line in process.stderr:
            if found := re.search(rb'"grpc": "127.0.0.1:(\d+)"', line):
                return process, found[1].decode()
        raise AssertionError("the gateway did not start")

    secret = (await engine.playcall.keys.create("web", roles=["client"])).secret
    first, port = await gateway("0")
    client = await start(
        *(sys.executable, "-c", CLIENT, f"127.0.0.1:{port}", secret, f"{AGENT}/sessions/{engine.id}"),
        GRPC_DEFAULT_SSL_ROOTS_FILE_PATH=str(certificate),
    )
    await eventually(lambda: engine.model.asked, 120)
    first.kill()
    await first.wait()
    release.set()
    second, _ = await gateway(port)
    out, err = await client.communicate()
    assert out == b"Refunded.\n", err
    second.terminate()
    assert await second.wait() == 0
    assert (len(await engine.events(EventKind.TURN)), len(engine.model.asked)) == (1, 1)


async def test_dev_serves_both_transports(cli):
    command = await cli.start("dev", "--port", "0", "--grpc-port", "0")
    url, address = [
        (await command.shows(pattern))[1] for pattern in (r"at (http://\S+)", r"gRPC APIs: (\S+)")
    ]
    with ExitStack() as clients:
        for transport in ("grpc", "rest"):
            session = Google(url, address, clients).session("s1", "v3", transport)
            assert texts(await session.say(transport)) == [f"You said: {transport}"]
    await command.ended(signal.SIGINT)
