"""`playcall dev`."""

from pathlib import Path

from playcall.cli.data_folder import DEFAULT_DATA
from playcall.cli.options import Data, Folder, GrpcPort, Model, Port, StackOptions, Temporal


def dev(
    directory: Folder = Path(),
    model: Model = None,
    port: Port = 8000,
    grpc_port: GrpcPort = None,
    data: Data = DEFAULT_DATA,
    temporal: Temporal = None,
) -> None:
    """Serve an agent and the console on this machine, and reload it on every edit."""
    from playcall.cli.running import run

    run(_serve(directory, StackOptions(model, port, data, temporal, grpc_port)))


async def _serve(directory: Path, options: StackOptions) -> None:
    import asyncio

    from playcall.cli.reloading import reloading_stack
    from playcall.cli.screen import note

    async with reloading_stack(directory, options, log_to_file=False) as (stack, release):
        if stack.grpc:
            note(f"Google's gRPC APIs: {stack.grpc}", style="")
        note(
            f"Temporal: {stack.temporal}, task queue {stack.task_queue}. Data: {options.data}\n"
            f"Serving {release.agent.name} at {stack.url} (API reference: {stack.url}/docs). Ctrl-C stops it.\n"
            f'  curl {stack.url}/v1/conversations/c1/turns --json \'{{"id": "t1", "text": "hello"}}\'\n'
            f"Console: {stack.url}/console/",
            style="",
        )
        await asyncio.Event().wait()
