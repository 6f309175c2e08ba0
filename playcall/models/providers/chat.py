"""Any server that speaks OpenAI's Chat Completions.

This adapter is our own because it takes a seventh of the library's CPU time, which the speed targets need,
and because it tolerates servers that follow the format only loosely.
"""

import re
from contextlib import suppress
from typing import Any

import msgspec

from playcall.core.model_messages import Prompt
from playcall.core.tokens import estimate_tokens
from playcall.models.adapter import Adapter
from playcall.models.attempt import SELF_HOSTED, Attempt
from playcall.models.json_server import JsonServer
from playcall.models.protocol import BadCredentials, ModelError, NotFound, PromptTooLong, Rejected
from playcall.models.providers.chat_reader import ChatReader
from playcall.models.providers.chat_wire import request_body
from playcall.models.quirks import Quirk, Quirks

_KNOWN_TO_THINK = re.compile(r"\b(gemini|gpt-[5-9]|o[1-9]\b)", re.IGNORECASE)
_BY_OWNER: dict[str | None, str] = {"llamacpp": "llamacpp", "vllm": "vllm", "library": "ollama"}
"""Which server it is, by the owner that it gives its models."""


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


class _Loaded(msgspec.Struct):
    name: str
    context_length: int | None = None


class _Running(msgspec.Struct):
    models: list[_Loaded]


class ChatModel(Adapter):
    def __init__(self, model: str, *, base_url: str, key: str = "") -> None:
        self._server = JsonServer(base_url.replace("/chat/completions", ""), key)
        super().__init__("openai", model, secret=key, price_list=str(self._server.base))
        self._url = self._server.url("chat/completions")
        self._signed = "gemini" in model.lower()
        self._software = ""
        """`llamacpp`, `vllm` or `ollama`, once the server has shown that it is one of them."""
        if _KNOWN_TO_THINK.search(model):
            self.quirks |= {Quirk.THINKS}
        # Other servers may ignore the newer name without a word, and then write without limit.
        if self._url.host == "api.openai.com":
            self.quirks |= {Quirk.NEW_LIMIT_NAME}

    def _request(self, prompt: Prompt, quirks: Quirks) -> dict[str, Any]:
        body = request_body(prompt, signed=self._signed, with_reasoning=Quirk.WANTS_REASONING_BACK in quirks)
        body["model"] = self.model
        body["max_completion_tokens" if Quirk.NEW_LIMIT_NAME in quirks else "max_tokens"] = (
            prompt.max_output_tokens
        )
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

    async def _send(self, request: dict[str, Any], attempt: Attempt) -> None:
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
            running = await self._server.get("../api/ps", _Running, attempt)
            names = (self.model.lower(), f"{self.model.lower()}:latest")
            self.context_tokens = next(
                (m.context_length for m in running.models if m.name.lower() in names), None
            )

    def _require_room(self, request: dict[str, Any]) -> None:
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
        async with self._server.posting(
            self._url, {"model": self.model, "messages": [], "max_tokens": 1}, attempt
        ):
            pass

    async def _check(self, attempt: Attempt) -> None:
        try:
            listed = await self._models(attempt)
        except BadCredentials:
            return await self._require_good_key(attempt)
        owners = {_BY_OWNER.get(each.owned_by) for each in listed}
        name = self.model.lower()
        found = next(
            (each for each in listed if each.id.lower() in (name, f"{name}:latest", f"models/{name}")), None
        )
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

    async def aclose(self) -> None:
        await self._server.aclose()
