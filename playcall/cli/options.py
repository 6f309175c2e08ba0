"""The arguments that commands share, and the options of those with an embedded stack."""

from dataclasses import dataclass
from pathlib import Path
from typing import Annotated, Any

import typer


def option(metavar: str, text: str, *names: str, **more: Any) -> Any:
    return typer.Option(*names, metavar=metavar, help=text, **more)


def argument(metavar: str, text: str) -> Any:
    return typer.Argument(metavar=metavar, help=text)


_PORTS: dict[str, Any] = {"min": 0, "max": 65535}
Folder = Annotated[Path, argument("DIR", "The agent's folder.")]
Id = Annotated[str, argument("ID", "The conversation's id.")]
Model = Annotated[
    str | None,
    typer.Option(
        "--model",
        metavar="MODEL",
        envvar="PLAYCALL_MODEL",
        help="PROVIDER:NAME, where PROVIDER is gemini, openai, anthropic, azure, bedrock, ollama or openrouter; or "
        "local[:GGUF]. By default, a model of the provider whose key is set, or else local.",
    ),
]
Port = Annotated[int, option("PORT", "The HTTP API's port; 0 takes a free one.", "--port", **_PORTS)]
GrpcPort = Annotated[int | None, option("PORT", "A port for Google's gRPC APIs.", "--grpc-port", **_PORTS)]
Data = Annotated[Path, option("DIR", "The folder for databases and logs.", "--data", envvar="PLAYCALL_DATA")]
Temporal = Annotated[
    str | None, option("HOST:PORT", "A Temporal server to use, instead of a new one.", "--temporal")
]


@dataclass(frozen=True)
class StackOptions:
    model: str | None
    port: int
    data: Path
    temporal: str | None
    grpc_port: int | None = None
