"""Ollama, through its own API.

Only that API lets a request set the context window and forbid cutting the prompt. pydantic-ai does not
speak it, and Ollama's Python client lacks the second setting and drops the nested parts of a schema.
"""

from collections.abc import Callable

import msgspec
from msgspec.structs import replace

from playcall.core.errors import SetupError
from playcall.core.model_messages import Answer, Call, ModelMessage, Prompt, ProviderPart, Usage
from playcall.models.adapter import Adapter
from playcall.models.attempt import SELF_HOSTED, Attempt, arguments_of
from playcall.models.environment import Environ, api_key, ollama_url, setting
from playcall.models.json_server import JsonServer, decoded, require_bounded
from playcall.models.protocol import NotFound, UnknownModel
from playcall.models.providers.chat import Json, OllamaListing, messages_of, tools_of
from playcall.models.quirks import Quirk, Quirks
from playcall.models.schemas import inlined
from playcall.playbooks.problem import suggest

CONTEXT_TOKENS = 32_768
"""Ollama's own default is as low as 4,096. It is the same for every call, since a change reloads the model."""


class _Function(msgspec.Struct):
    name: str = ""
    arguments: Json | None = None


class _Call(msgspec.Struct):
    function: _Function
    id: str = ""


class _Message(msgspec.Struct):
    content: str = ""
    thinking: str = ""
    tool_calls: list[_Call] = []


class _Chunk(msgspec.Struct):
    message: _Message = msgspec.field(default_factory=_Message)
    error: str = ""
    done: bool = False
    done_reason: str = ""
    prompt_eval_count: int = 0
    eval_count: int = 0


class _Shown(msgspec.Struct):
    capabilities: list[str] | None = None
    model_info: Json | None = None
    remote_host: str = ""


class OllamaModel(Adapter):
    timeouts = SELF_HOSTED
    context_tokens: int

    def __init__(self, model: str, environ: Environ) -> None:
        url, key = ollama_url(environ), api_key(environ, "OLLAMA_API_KEY")
        if not (window := setting(environ, "OLLAMA_CONTEXT_LENGTH") or "0").isdecimal():
            raise SetupError("OLLAMA_CONTEXT_LENGTH must be a number of tokens, with digits only.")
        in_the_cloud = model.endswith(("-cloud", ":cloud")) or "//ollama.com" in url
        super().__init__("ollama", model, secret=key, price_list="ollama" if in_the_cloud else "")
        self.context_tokens = int(window) or CONTEXT_TOKENS
        self._server = JsonServer(url, key)
        self._clients.push_async_callback(self._server.aclose)
        self._checked = False

    async def complete(self, prompt: Prompt, on_text: Callable[[str], None]) -> Answer:
        """Ollama has no level `minimal`."""
        thinking = "low" if prompt.thinking == "minimal" else prompt.thinking
        return await super().complete(replace(prompt, thinking=thinking), on_text)

    def _request(self, prompt: Prompt, quirks: Quirks) -> Json:
        options: Json = {"num_predict": prompt.max_output_tokens}
        if prompt.temperature is not None:
            options["temperature"] = prompt.temperature
        system = {"role": "system", "content": prompt.system}
        body: Json = {"model": self.model, "options": options, "truncate": False, "shift": False}
        body["messages"] = [system, *messages_of(prompt, _assistant, named=True)]
        if prompt.functions:
            # Ollama reads neither `$ref` nor `oneOf`, and drops them without a word.
            body["tools"] = tools_of([replace(f, parameters=inlined(f.parameters)) for f in prompt.functions])
        if prompt.thinking:
            body["think"] = prompt.thinking != "none" and prompt.thinking
        return body

    async def _send(self, request: Json, attempt: Attempt) -> None:
        if not self._checked:  # Ollama was not up when Playcall started.
            await self._check(attempt)
        request = request | {"options": request["options"] | {"num_ctx": self.context_tokens}}
        thinking: list[str] = []
        rest, done = b"", False
        async with self._server.posting(self._server.url("api/chat"), request, attempt) as blocks:
            async for block in blocks:
                *lines, rest = (rest + block).split(b"\n")
                require_bounded(len(rest))
                for line in filter(None, lines):
                    done = _take(decoded(line, _Chunk, attempt), attempt, thinking)
        if not done:
            raise attempt.unavailable("stopped before its answer was complete.")
        if thinking:
            attempt.reasoned, attempt.parts = True, [ProviderPart(kind="reasoning", text="".join(thinking))]

    async def _show(self, model: str, attempt: Attempt) -> _Shown:
        return await self._server.get("api/show", _Shown, attempt, {"model": model})

    async def _installed(self, attempt: Attempt) -> list[str]:
        return [tag.name for tag in (await self._server.get("api/tags", OllamaListing, attempt)).models or ()]

    async def _list(self, attempt: Attempt) -> list[str]:
        """Only those that run here and can call functions, most recently changed first."""
        shown = {name: await self._show(name, attempt) for name in await self._installed(attempt)}
        return [name for name, m in shown.items() if "tools" in (m.capabilities or ()) and not m.remote_host]

    async def _check(self, attempt: Attempt) -> None:
        try:
            shown = await self._show(self.model, attempt)
        except NotFound:
            mend = suggest(self.model, await self._installed(attempt), f"Run `ollama pull {self.model}`.")
            raise UnknownModel(f"Ollama has no model named {self.model}. {mend}") from None
        if shown.capabilities is not None and "tools" not in shown.capabilities:
            raise UnknownModel(
                f"{self.name} cannot call functions. Use a model that Ollama marks with `tools`."
            )
        info = shown.model_info or {}
        if isinstance(longest := info.get(f"{info.get('general.architecture')}.context_length"), int):
            self.context_tokens = min(self.context_tokens, longest)
        if "thinking" in (shown.capabilities or ()):
            self.quirks |= {Quirk.THINKS}
        if info.get("general.architecture") == "gptoss":  # It ignores `think: false`, and thinks at `medium`.
            self.quirks |= {Quirk.NOT_NONE}
        self._checked = True


def _assistant(message: ModelMessage) -> Json:
    wire: Json = {"role": "assistant", "content": message.text}
    if message.calls:
        wire["tool_calls"] = [
            {"id": call.id, "function": {"name": call.name, "arguments": arguments_of(call)}}
            for call in message.calls
        ]
    return wire | ({"thinking": message.parts[0].text} if message.parts else {})


def _take(chunk: _Chunk, attempt: Attempt, thinking: list[str]) -> bool:
    """True for the last chunk."""
    if chunk.error:
        raise attempt.refusal(500, chunk.error)
    attempt.heard()
    message = chunk.message
    if message.thinking:
        thinking.append(message.thinking)
    if message.content:
        attempt.say(message.content)
    for call in message.tool_calls:
        function = call.function
        attempt.count(len(str(function.arguments)))
        attempt.calls.append(Call(id=call.id, name=function.name, arguments=function.arguments or {}))
    if chunk.done:
        attempt.truncated = chunk.done_reason == "length"
        attempt.usage = Usage(input=chunk.prompt_eval_count, output=chunk.eval_count)
    return chunk.done
