"""A worker in a process of its own, for tests that kill one: ADDRESS DATABASE TASK_QUEUE."""

import asyncio
import logging
import os
import sys

from playcall.core.logs import configure_logging
from playcall.models.choice import choose_model, open_model
from playcall.store.store import Store
from playcall.temporal.connection import connect_temporal
from playcall.worker.worker import running_worker


async def main(address, database, task_queue):
    configure_logging(level=logging.WARNING)  # Temporal would fill the pipe of standard output, and block.
    model = await open_model(choose_model("openai:scripted", os.environ), os.environ)
    temporal = await connect_temporal(address)
    async with Store.open(database) as store, running_worker(temporal, store, model, task_queue=task_queue):
        print("ready", flush=True)
        await asyncio.to_thread(sys.stdin.read)  # It ends with the test's process, whatever ends that.
        os._exit(0)


if __name__ == "__main__":
    asyncio.run(main(*sys.argv[1:]))
