"""The adapter for hosted providers. pydantic-ai knows each model's rules, and drives the vendor's own SDK."""

import base64
import warnings
from collections.abc import Iterator
from contextlib import contextmanager
from types import ModuleType
from typing import Any, cast

import msgspec
from msgspec.structs import replace
from pydantic_ai import exceptions, messages
from pydantic_ai.direct import model_request_stream
from pydantic_ai.models import Model, ModelRequestParameters
from pydantic_ai.settings import ModelSettings
from pydantic_ai.tools import ToolDefinition
from pydantic_core import to_jsonable_python

from playcall.core.model_messages import (
    Call,
    Function,
    ModelMessage,
    Prompt,
    ProviderPart,
    ResultMessage,
    Usage,
)
from playcall.engine.prompting import digest
from playcall.models.adapter import Adapter
from playcall.models.attempt import Attempt, arguments_of, explain, parsed_arguments
from playcall.models.protocol import ModelError, PromptTooLong
from playcall.models.quirks import Quirk, Quirks

# The library warns when it leaves out a setting that a model refuses, but Playcall relies on that.
# A model's retirement is announced at start-up instead.
warnings.filterwarnings("ignore", module=r"pydantic_ai\.")
warnings.filterwarnings("ignore", category=exceptions.UnsupportedSettingWarning)

_SIGNATURE = "thought_signature"
"""Where the library keeps Gemini's signature. Ours is on the call or the message, whichever API brought it."""


class LibraryModel(Adapter):
    """A subclass builds the library's model, and lists the provider's models."""

    fixed_settings: dict[str, Any] = {}
    """Sent with every request."""

    def __init__(self, prefix: str, name: str, model: Model[Any], *, secret: str, price_list: str) -> None:
        super().__init__(prefix, name, secret=secret, price_list=price_list)
        self._use(model)

    def _use(self, model: Model[Any]) -> None:
        self._library_model, profile = model, model.profile
        self.context_tokens = model.context_window
        if profile.get("thinking_always_enabled") or profile.get("thinking_enabled_by_default"):
            self.quirks |= {Quirk.THINKS}
        if retiring := profile.get("deprecation"):
            when = f", and ends on {retiring.retirement_date}" if retiring.retirement_date else ""
            instead = f" Its provider recommends {retiring.replacement}." if retiring.replacement else ""
            self.notice = f"{self.name} is deprecated{when}.{instead}"

    def _author(self, prompt: Prompt) -> str:
        """Newer Claude models refuse their own reasoning once the prompt before it has other examples."""
        if not self._library_model.profile.get("anthropic_binds_thinking_blocks"):
            return self.name
        start = (prompt.system, prompt.functions, prompt.messages[: prompt.shared])
        return f"{self.name} {digest(msgspec.json.encode(start))[:8]}"

    def _request(self, prompt: Prompt, quirks: Quirks) -> tuple[Prompt, dict[str, Any]]:
        # A prompt without functions is a summary, which is never sent twice. Caching it would only cost more.
        cache: object = bool(prompt.functions) and Quirk.NO_CACHE not in quirks
        if not cache or Quirk.NO_CACHED_MESSAGES in quirks:
            prompt, cache = replace(prompt, shared=0), cache and {"messages": False}
        return prompt, self._settings(prompt) | {"cache": cache}

    def _settings(self, prompt: Prompt) -> dict[str, Any]:
        settings: dict[str, Any] = {"max_tokens": prompt.max_output_tokens} | self.fixed_settings
        if prompt.temperature is not None:
            settings["temperature"] = prompt.temperature
        if prompt.thinking:
            settings["thinking"] = prompt.thinking != "none" and prompt.thinking
        return settings

    async def _send(self, request: tuple[Prompt, dict[str, Any]], attempt: Attempt) -> None:
        prompt, settings = request
        parameters = ModelRequestParameters(
            function_tools=list(map(_definition, prompt.functions)),
            instruction_parts=[messages.InstructionPart(prompt.system)] if prompt.system else [],
        )
        with self._failures(attempt):
            async with model_request_stream(
                self._library_model,
                _messages_for(prompt, self._library_model.system),
                model_settings=cast(ModelSettings, settings),
                model_request_parameters=parameters,
                instrument=False,
            ) as stream:
                async for event in stream:
                    _take(event, attempt)
                response = stream.get()
        reason = str((response.provider_details or {}).get("finish_reason") or response.finish_reason)
        if response.finish_reason == "content_filter":
            raise attempt.blocked(str((response.provider_details or {}).get("block_reason") or reason))
        if response.finish_reason == "error":
            raise attempt.unavailable(f"gave up on its answer: {reason}.")
        if response.finish_reason is None or response.state != "complete":
            raise attempt.unavailable("stopped before its answer was complete.")
        _take_parts(response, attempt)
        usage = response.usage
        attempt.truncated, attempt.served_by = response.finish_reason == "length", response.model_name or ""
        attempt.reasoned |= bool(usage.output_reasoning_tokens)
        attempt.usage = Usage(
            input=usage.input_tokens,
            output=usage.output_tokens,
            cached=usage.cache_read_tokens,
            cache_written=usage.cache_write_tokens,
            cost=self._billed(response),
        )

    def _billed(self, response: messages.ModelResponse) -> float | None:
        """What the provider itself says that the call cost."""
        return None

    @contextmanager
    def _failures(self, attempt: Attempt) -> Iterator[None]:
        """The causes are dropped, since the library's and the SDKs' errors may hold a key or a prompt."""
        try:
            yield
        except (ModelError, TimeoutError):
            raise
        except Exception as error:
            raise self._translated(error, attempt) from None

    def _translated(self, error: Exception, attempt: Attempt) -> ModelError:
        """A subclass adds the errors of its SDK, which come untranslated when it lists models."""
        match error:
            case exceptions.ContentFilterError():
                return attempt.blocked(error.message)
            case exceptions.ModelConnectionError():
                return attempt.disconnected(error.__cause__ or error, reached=error.phase != "connect")
            case exceptions.UserError():
                return ModelError(f"{self.name} cannot take this request: {error}")
            case exceptions.ModelAPIError():
                detail = explain(error.body) or error.message
                refusal = attempt.refusal(_status_of(error), detail, error.retry_after)
                too_long = isinstance(error, exceptions.ModelContextWindowExceededError)
                return PromptTooLong(str(refusal)) if too_long else refusal
        return attempt.unavailable(f"sent an answer that cannot be read ({type(error).__name__}).")


class VendorSdkModel(LibraryModel):
    """On OpenAI's or Anthropic's SDK, whose clients and errors have the same names."""

    sdk: ModuleType

    def __init__(self, prefix: str, name: str, model: Model[Any], client: Any) -> None:
        super().__init__(prefix, name, model, secret=client.api_key, price_list=prefix)
        self._client = client
        self._clients.push_async_callback(client.close)

    def _translated(self, error: Exception, attempt: Attempt) -> ModelError:
        if isinstance(error, self.sdk.APIStatusError):
            return attempt.refusal(error.status_code, explain(error.body))
        if isinstance(error, self.sdk.APIConnectionError):
            return attempt.disconnected(error.__cause__ or error, reached=False)
        return super()._translated(error, attempt)


def _definition(function: Function) -> ToolDefinition:
    """Strict mode would refuse many schemas, and make the model fill in every optional argument."""
    return ToolDefinition(
        name=function.name,
        description=function.description or function.name,  # Bedrock refuses an empty one.
        parameters_json_schema=function.parameters,
        strict=False,
    )


def _status_of(error: exceptions.ModelAPIError) -> int:
    """An error inside a stream has no status of its own."""
    if isinstance(error, exceptions.ModelHTTPError) and error.status_code != 200:
        return error.status_code
    if isinstance(error, exceptions.ModelQuotaExceededError):
        return 402
    if isinstance(error, exceptions.ModelAuthenticationError):
        return 401
    return 400 if isinstance(error, exceptions.ModelRequestRejectedError) else 500


def _take(event: messages.ModelResponseStreamEvent, attempt: Attempt) -> None:
    attempt.heard()
    match event:
        case messages.PartStartEvent(part=messages.TextPart(content=text)):
            attempt.say(text)
        case messages.PartDeltaEvent(delta=messages.TextPartDelta(content_delta=text)):
            attempt.say(text)
        case messages.PartStartEvent(part=messages.ToolCallPart(args=arguments)):
            attempt.count(len(str(arguments)))
        case messages.PartDeltaEvent(delta=messages.ToolCallPartDelta(args_delta=arguments)):
            attempt.count(len(str(arguments)))


def _messages_for(prompt: Prompt, system: str) -> list[messages.ModelMessage]:
    """`system` is the library's name for the provider. The prompt's messages already take turns."""
    sent: list[messages.ModelMessage] = []
    for position, message in enumerate(prompt.messages):
        if isinstance(message, ModelMessage):
            sent.append(messages.ModelResponse(_response_parts(message, system), provider_name=system))
            continue
        part: messages.ModelRequestPart
        if isinstance(message, ResultMessage):
            outcome: Any = "failed" if message.error else "success"
            # Some providers refuse a result with no content.
            output = "null" if message.output is None else message.output
            part = messages.ToolReturnPart(message.name, output, message.call_id, outcome=outcome)
        elif position and position == prompt.shared:  # The next conversation can reuse the examples.
            part = messages.UserPromptPart([messages.CachePoint(), message.text])
        else:
            part = messages.UserPromptPart(message.text)
        before = sent.pop().parts if sent and isinstance(sent[-1], messages.ModelRequest) else ()
        sent.append(messages.ModelRequest([*before, part]))
    return sent


def _response_parts(message: ModelMessage, system: str) -> list[messages.ModelResponsePart]:
    def attached(part: ProviderPart, signature: bytes | None = None) -> dict[str, Any]:
        details = part.details
        if signature and system.startswith("google"):
            details = (details or {}) | {_SIGNATURE: base64.b64encode(signature).decode()}
        return {"id": part.id, "provider_details": details, "provider_name": system}

    # The engine may have dropped the text, and a message from an example has no parts at all.
    layout, calls, text = list(message.parts), list(message.calls), message.text.strip() and message.text
    if not any(part.kind == "text" for part in layout):
        first_call = next((at for at, part in enumerate(layout) if part.kind == "call"), len(layout))
        layout.insert(first_call, ProviderPart(kind="text"))
    layout += [ProviderPart(kind="call")] * (len(calls) - sum(part.kind == "call" for part in layout))
    parts: list[messages.ModelResponsePart] = []
    for part in layout:
        if part.kind == "reasoning":
            parts.append(messages.ThinkingPart(part.text, signature=part.signature, **attached(part)))
        elif part.kind == "text" and text:
            parts.append(messages.TextPart(text, **attached(part, message.signature)))
            text = ""
        elif part.kind == "call" and calls:
            call = calls.pop(0)
            parts.append(
                messages.ToolCallPart(
                    call.name, arguments_of(call), call.id, **attached(part, call.signature)
                )
            )
    return parts


def _take_parts(response: messages.ModelResponse, attempt: Attempt) -> None:
    """Copies the calls to the attempt, with what the provider wants back. The text was already streamed."""
    parts = []
    for part in response.parts:
        if not isinstance(part, messages.ThinkingPart | messages.TextPart | messages.ToolCallPart):
            continue
        details = to_jsonable_python(part.provider_details or {})
        signature = base64.b64decode(details.pop(_SIGNATURE, "")) or None
        kept = ProviderPart(kind="text", id=part.id, details=details or None)
        if isinstance(part, messages.ThinkingPart):
            attempt.reasoned = True
            parts.append(replace(kept, kind="reasoning", text=part.content, signature=part.signature))
        elif isinstance(part, messages.TextPart):
            attempt.signature = signature or attempt.signature
            parts.append(kept)
        else:
            arguments = parsed_arguments(part.args) if isinstance(part.args, str) else dict(part.args or {})
            attempt.calls.append(
                Call(id=part.tool_call_id, name=part.tool_name, arguments=arguments, signature=signature)
            )
            parts.append(replace(kept, kind="call"))
    if any(part.kind == "reasoning" or part.id or part.details for part in parts):
        attempt.parts = parts
