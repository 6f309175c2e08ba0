"""docker-compose.yml, without Docker: its rules, and its settings and probes on plain processes."""

import asyncio
import re
import sys
from pathlib import Path
from string import Template

import pytest
import yaml

from playcall.cli.serving import listen
from playcall.cli.temporal import DYNAMIC_SETTINGS
from tests.support.engine import eventually

ROOT = Path(__file__).parents[3]
TEXT = (ROOT / "docker-compose.yml").read_text()
SERVICES = yaml.safe_load(TEXT)["services"]


async def succeeds(*command, **options):
    return await (await asyncio.create_subprocess_exec(*command, **options)).wait() == 0


@pytest.fixture
async def secrets(tmp_path):
    assert await succeeds("sh", ROOT / "deploy/secrets.sh", cwd=tmp_path)
    assert not await succeeds("sh", ROOT / "deploy/secrets.sh", cwd=tmp_path), "it never replaces the file"
    assert (tmp_path / ".env").stat().st_mode & 0o077 == 0
    return dict(line.split("=") for line in (tmp_path / ".env").read_text().splitlines())


def test_nothing_is_open_or_has_a_default_password(secrets):
    assert set(re.findall(r"\$\{(\w+):\?", TEXT)) == set(secrets)
    for service in SERVICES.values():
        assert all(port.startswith("127.0.0.1:") for port in service.get("ports", ()))
        assert "healthcheck" in service or service["restart"] == "no"
        for name, value in service["environment"].items():
            assert ":?" in value or not re.search("PASSWORD|PWD|KEYS", name)


def test_temporal_gets_the_settings_of_the_embedded_server():
    given = yaml.safe_load((ROOT / "deploy/temporal.yaml").read_text())
    assert given == {name: [{"value": yaml.safe_load(value)}] for name, value in DYNAMIC_SETTINGS.items()}


async def test_its_settings_start_processes_that_pass_its_probes(
    deployed, secrets, postgres, temporal_address
):
    script = (ROOT / "deploy/databases.sql").read_text()
    # The test server's own user has the name of Playcall's.
    (postgres.folder / "databases.sql").write_text(re.sub(r"\bplaycall\b", "composed", script))
    psql = [
        postgres.programs / "psql",
        "-q",
        "-v",
        "ON_ERROR_STOP=1",
        "-f",
        postgres.folder / "databases.sql",
    ]
    assert await succeeds(*psql, postgres.url(), env=secrets)
    shared, probes = dict(deployed.environ), []
    for name in ("migrate", "worker", "gateway"):
        with listen() as unused:
            port = str(unused.getsockname()[1])
        here = {
            "playcall@postgres:5432/playcall": f"composed@127.0.0.1:{postgres.port}/composed",
            "temporal:7233": temporal_address,
            "/var/lib/playcall": str(deployed.folder),
            "0.0.0.0": "127.0.0.1",
            "9464": port,
        }

        def local(text, here=here):
            text = Template(re.sub(r"\$\{\w+:-(.*)\}", r"\1", re.sub(r":\?.*\}", "}", text))).substitute(
                secrets
            )
            return re.sub("|".join(map(re.escape, here)), lambda found: here[found[0]], text)

        service = SERVICES[name]
        deployed.environ = shared | {key: local(value) for key, value in service["environment"].items()}
        if name == "migrate":
            await deployed.run(*service["command"])
            continue
        process = await deployed.start(*service["command"])
        probes.append((process, [sys.executable, *map(local, service["healthcheck"]["test"][2:])]))
    for process, probe in probes:
        await process.shows("(gateway|worker) started")
        await eventually(lambda probe=probe: succeeds(*probe, env={}, stderr=asyncio.subprocess.DEVNULL))
    assert (await deployed.run("deploy", ".")).out.startswith("Deployed")
    with pytest.raises(Exception, match="permission denied for database"):
        url = f"postgresql://temporal:{secrets['TEMPORAL_DB_PASSWORD']}@127.0.0.1:{postgres.port}/composed"
        await postgres.execute("SELECT 1", url)
