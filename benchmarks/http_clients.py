"""The CPU time that one small request costs with each HTTP client, at 1, 10 and 100 requests at once.

    python -m benchmarks.http_clients

The server is on loopback, in another process. With several at once it waits 20 ms, so that they overlap.
"""

import argparse
import asyncio
import statistics
import sys
import time

import httpx
import httpx2
import uvloop
from aiohttp import web

from playcall.core.http import make_client

CALLS = 500
LIMITS = {"max_connections": None, "max_keepalive_connections": None}
CLIENTS = {
    "aiohttp under httpx": make_client,
    "a connection each": lambda: make_client(reuse=False),
    "httpx's own pool": lambda: httpx.AsyncClient(limits=httpx.Limits(**LIMITS), trust_env=False, timeout=60),
    "httpx2": lambda: httpx2.AsyncClient(limits=httpx2.Limits(**LIMITS), trust_env=False, timeout=60),
}


async def serve():
    async def answer(request):
        await asyncio.sleep(float(request.query["delay"]))
        return web.json_response({"id": "A-1001", "status": "shipped"})

    runner = web.ServerRunner(web.Server(answer))
    await runner.setup()
    await web.TCPSite(runner, "127.0.0.1", 0, backlog=1000).start()
    print(runner.addresses[0][1], flush=True)
    await asyncio.to_thread(sys.stdin.read)


async def milliseconds(open_client, port, at_once):
    async def calls(count):
        for _ in range(count):
            await client.get(f"http://127.0.0.1:{port}/?delay={0.02 * (at_once > 1)}")

    async with open_client() as client:
        await asyncio.gather(*(calls(2) for _ in range(at_once)))
        started = time.process_time()
        await asyncio.gather(*(calls(CALLS // at_once) for _ in range(at_once)))
        return (time.process_time() - started) / CALLS * 1000


async def measure():
    pipes = {"stdin": asyncio.subprocess.PIPE, "stdout": asyncio.subprocess.PIPE}
    server = await asyncio.create_subprocess_exec(sys.executable, "-m", __spec__.name, "--serve", **pipes)
    port = int(await server.stdout.readline())
    for name, open_client in CLIENTS.items():
        runs = [
            [await milliseconds(open_client, port, at_once) for _ in range(3)] for at_once in (1, 10, 100)
        ]
        print(f"{name:<22}" + "".join(f"{statistics.median(each):7.2f} ms" for each in runs))
    server.stdin.close()
    await server.wait()


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("--serve", action="store_true", help=argparse.SUPPRESS)
    uvloop.run(serve() if parser.parse_args().serve else measure())
