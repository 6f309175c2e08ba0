import uuid

import pytest


@pytest.fixture
def deployed(cli, temporal_address):
    """Commands for processes on this run's Temporal, and on free ports."""
    cli.environ = {name: value for name, value in cli.environ.items() if not name.startswith("OTEL_")} | {
        "PLAYCALL_TEMPORAL": temporal_address,
        "PLAYCALL_TASK_QUEUE": uuid.uuid4().hex,
        "PLAYCALL_PORT": "0",
        "PLAYCALL_MONITOR_PORT": "0",
        "PLAYCALL_SIGNING_KEY": str(cli.folder / "signing.key"),
        "PLAYCALL_ANCHORS": str(cli.folder / "anchors.jsonl"),
    }
    return cli
