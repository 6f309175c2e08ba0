import asyncio
from types import SimpleNamespace

import pytest

from playcall.temporal.readiness import check_services


async def test_a_stop_that_comes_as_the_database_answers_is_not_lost():
    async def read(probe):
        asyncio.get_running_loop().call_soon(checking.cancel)

    async def describe_task_queue(request, timeout):
        await asyncio.sleep(0.01)
        return SimpleNamespace(pollers=["a worker"])

    service = SimpleNamespace(describe_task_queue=describe_task_queue)
    temporal = SimpleNamespace(namespace="default", workflow_service=service)
    checking = asyncio.create_task(
        check_services(temporal, SimpleNamespace(read=read, engine_version=1), "queue")
    )
    with pytest.raises(asyncio.CancelledError):
        await checking
