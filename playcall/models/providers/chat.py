"""Any server that speaks OpenAI's Chat Completions.

This adapter is our own because it takes a seventh of the library's CPU time, which the speed targets need,
and because it tolerates servers that follow the format only loosely.
"""

import base64
import re
from collections.abc import Callable, Iterable
from contextlib import suppress
from typing import Any

import msgspec

from playcall.core.model_messages import Call, Function, ModelMessage, Prompt, UserMessage
from playcall.core.tokens import estimate_tokens
from playcall.models.adapter import Adapter
from playcall.models.attempt import SELF_HOSTED, Attempt, arguments_of
from playcall.models.environment import Environ, api_key, setting
from playcall.models.json_server import JsonServer
from playcall.models.protocol import BadCredentials, ModelError, NotFound, PromptTooLong, Rejected
from playcall.models.providers.chat_reader import ChatReader
from playcall.models.quirks import Quirk, Quirks

Json = dict[str, Any]

_UNSIGNED = "skip_thought_signature_validator"
"""What Google documents as the thought signature for a call that Gemini did not make."""
_KNOWN_TO_THINK = re.compile(r"\b(gemini|gpt-[5-9]|o[1-9]\b)", re.IGNORECASE)
_BY_OWNER: dict[str | None, str] = {"llamacpp": "llamacpp", "vllm": "vllm", "library": "ollama"}
"""Which server it is, by the owner that it gives its models."""
_encode = msgspec.json.Encoder().encode


class _Meta(msgspec.Struct):
    n_ctx: int | None = None


class _Listed(msgspec.Struct):
    id: str
    owned_by: str | None = None
    max_model_len: int | None = None
    """vLLM's name for the window."""
    meta: _Meta | None = None
    """llama.cpp's place for it."""


class _Listing(msgspec.Struct):
    data: list[_Listed] | None = None


_LISTING: Any = _Listing | list[_Listed]


class _OllamaEntry(msgspec.Struct):
    name: str
    context_length: int | None = None


class OllamaListing(msgspec.Struct):
    """The models that are installed, or those that are loaded."""

    models: list[_OllamaEntry] | None = None


class ChatModel(Adapter):
    def __init__(self, model: str, *, base_url: str, key: str = "") -> None:
        self._server = JsonServer(base_url.replace("/chat/completions", ""), key)
        super().__init__("openai", model, secret=key, price_list=str(self._server.base))
        self._clients.push_async_callback(self._server.aclose)
        self._url = self._server.url("chat/completions")
        self._signed = "gemini" in model.lower()
        self._software = ""
        """`llamacpp`, `vllm` or `ollama`, once the server has shown that it is one of them."""
        if _KNOWN_TO_THINK.search(model):
            self.quirks |= {Quirk.THINKS}
        # Other servers may ignore the newer name without a word, and then write without limit.
        if self._url.host == "api.openai.com":
            self.quirks |= {Quirk.NEW_LIMIT_NAME}

    def _request(self, prompt: Prompt, quirks: Quirks) -> Json:
        # DeepSeek wants this field even on the messages of examples.
        reasoning = {"reasoning_content": ""} if Quirk.WANTS_REASONING_BACK in quirks else {}
        messages = [{"role": "system", "content": prompt.system}] if prompt.system else []
        messages += messages_of(prompt, lambda message: self._assistant(message, reasoning))
        limit = "max_completion_tokens" if Quirk.NEW_LIMIT_NAME in quirks else "max_tokens"
        body = {"messages": messages, "stream": True, "model": self.model, limit: prompt.max_output_tokens}
        if prompt.functions:
            body["tools"] = tools_of(prompt.functions)
        if Quirk.NO_STREAM_OPTIONS not in quirks:
            body["stream_options"] = {"include_usage": True}
        if prompt.temperature is not None:
            body["temperature"] = prompt.temperature
        # Many servers refuse these fields, so a model is told not to think only once it is known to.
        thinks = Quirk.THINKS in quirks
        if prompt.thinking and (thinks or prompt.thinking != "none"):
            body["reasoning_effort"] = prompt.thinking
        templated = self._software in ("llamacpp", "vllm") or (thinks and not self._closed)
        if templated and prompt.thinking and Quirk.NO_TEMPLATE_OPTIONS not in quirks:
            body["chat_template_kwargs"] = {"enable_thinking": prompt.thinking != "none"}
        return body

    def _assistant(self, message: ModelMessage, reasoning: Json) -> Json:
        wire: Json = {"role": "assistant", "content": message.text or None, **reasoning}
        if message.calls:
            wire["tool_calls"] = [self._call(call, first=not at) for at, call in enumerate(message.calls)]
        for part in message.parts:
            wire |= part.details or {}
        return wire

    def _call(self, call: Call, *, first: bool) -> Json:
        """Gemini wants a thought signature on the first call of each message."""
        function = {"name": call.name, "arguments": _encode(arguments_of(call)).decode()}
        wire: Json = {"id": call.id, "type": "function", "function": function}
        if self._signed and (call.signature or first):
            signature = base64.b64encode(call.signature).decode() if call.signature else _UNSIGNED
            wire["extra_content"] = {"google": {"thought_signature": signature}}
        return wire

    async def _send(self, request: Json, attempt: Attempt) -> None:
        self._require_room(request)
        reader = ChatReader(attempt)
        try:
            async with self._server.posting(self._url, request, attempt) as blocks:
                await reader.read(blocks)
        except Rejected as error:
            if "/v1/responses" not in error.detail:
                raise
            remedy = "This model needs the Responses API: set OPENAI_RESPONSES_BASE_URL instead of OPENAI_BASE_URL."
            raise Rejected(f"{error} ({remedy})", error.detail) from None
        if reader.fingerprint == "fp_ollama":
            self._software, self.timeouts = "ollama", SELF_HOSTED
        if self._software == "ollama" and not self.context_tokens:
            await self._learn_ollamas_window(attempt)
            self._require_room(request)

    async def _learn_ollamas_window(self, attempt: Attempt) -> None:
        """Ollama tells it only while the model is loaded, as it is just after an answer."""
        with suppress(ModelError):
            loaded = (await self._server.get("../api/ps", OllamaListing, attempt)).models or ()
            names = (self.model.lower(), f"{self.model.lower()}:latest")
            self.context_tokens = next((m.context_length for m in loaded if m.name.lower() in names), None)

    def _require_room(self, request: Json) -> None:
        """On this API, Ollama drops the older messages of a long prompt without a word."""
        window = self.context_tokens if self._software == "ollama" else None
        if window and estimate_tokens((request["messages"], request.get("tools"))) > window:
            raise PromptTooLong(
                f"{self.name} has a window of {window:,} tokens, and Ollama would cut this prompt short. "
                f"Use --model ollama:{self.model}, which sets a larger one."
            )

    async def _models(self, attempt: Attempt) -> list[_Listed]:
        listing: _Listing | list[_Listed] = await self._server.get("models", _LISTING, attempt)
        return listing if isinstance(listing, list) else listing.data or []

    async def _list(self, attempt: Attempt) -> list[str]:
        return [each.id for each in await self._models(attempt)]

    async def _send_empty(self, attempt: Attempt) -> None:
        empty = {"model": self.model, "messages": [], "max_tokens": 1}
        async with self._server.posting(self._url, empty, attempt):
            pass

    async def _check(self, attempt: Attempt) -> None:
        try:
            listed = await self._models(attempt)
        except BadCredentials:
            return await self._require_good_key(attempt)
        owners = {_BY_OWNER.get(each.owned_by) for each in listed}
        spellings = [each.lower() for each in (self.model, f"{self.model}:latest", f"models/{self.model}")]
        found = next((each for each in listed if each.id.lower() in spellings), None)
        if owners == {"llamacpp"} and len(listed) == 1:  # It answers to any name.
            found = listed[0]
        # The lists of llama.cpp and OpenRouter are public, but each has another endpoint that checks the key.
        page = "key" if self._server.base.path.endswith("/api/v1") else ""
        if page := "../props" if "llamacpp" in owners else page:
            with suppress(NotFound):
                await self._server.get(page, object, attempt)
        if found is None:
            names = [each.id for each in listed]
            # Ollama lists all that it has, and would refuse a request with no messages before it looked at the name.
            if "ollama" in owners:
                return self._require_among(names)
            return await self._require_served(names, attempt)
        self.context_tokens = found.max_model_len or (found.meta and found.meta.n_ctx) or self.context_tokens
        self._software = _BY_OWNER.get(found.owned_by, self._software)
        if self._software in ("llamacpp", "ollama"):
            self.timeouts = SELF_HOSTED
        return None


def open_model(name: str, environ: Environ) -> ChatModel:
    key = api_key(environ, "OPENAI_API_KEY")
    return ChatModel(name, base_url=setting(environ, "OPENAI_BASE_URL"), key=key)


def messages_of(prompt: Prompt, write: Callable[[ModelMessage], Json], *, named: bool = False) -> list[Json]:
    """Ollama's own API has the same form, except for the model's messages and that results are `named`."""
    wire = []
    for message in prompt.messages:
        if isinstance(message, UserMessage):
            wire.append({"role": "user", "content": message.text})
        elif isinstance(message, ModelMessage):
            wire.append(write(message))
        else:
            text = message.output if isinstance(message.output, str) else _encode(message.output).decode()
            result = {"role": "tool", "tool_call_id": message.call_id, "content": text}
            wire.append(result | {"tool_name": message.name} if named else result)
    return wire


def tools_of(functions: Iterable[Function]) -> list[Json]:
    tools = ({"name": f.name, "description": f.description, "parameters": f.parameters} for f in functions)
    return [{"type": "function", "function": tool} for tool in tools]
