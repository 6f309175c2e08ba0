"""llama.cpp's server inside this process, reached over loopback like any OpenAI-compatible server."""

import asyncio
import os
import secrets
from pathlib import Path
from typing import Any

from playcall.core.errors import SetupError
from playcall.core.http import make_client
from playcall.core.model_messages import Prompt
from playcall.core.threads import in_daemon_thread
from playcall.models.attempt import SELF_HOSTED, Attempt
from playcall.models.environment import Environ
from playcall.models.providers.chat import ChatModel
from playcall.models.quirks import Quirks
from playcall.models.registry import DEFAULT_LOCAL
from playcall.models.reply_text import ReasoningHistory
from playcall.models.weights import find_weights

CONTEXT_TOKENS = 8192
# Holds the prompts of playbooks that are waiting, so that going back to one does not read it all again.
PROMPT_CACHE_MIB = 2048

_HEADER_BYTES = 32 * 1024 * 1024


class LocalModel(ChatModel):
    timeouts = SELF_HOSTED
    joins_messages = False  # A small model follows examples best with their headings apart.

    def __init__(self, name: str, server: Any, key: str, context_tokens: int) -> None:
        super().__init__("local", base_url=f"{server.listening_address}/v1", key=key)
        self.name, self.price_list = f"local:{name}" if name else "local", ""
        self.context_tokens = context_tokens
        self._software, self._llama = "llamacpp", server
        if not name:  # The default model never reasons, so even its first answer can be streamed.
            self.trust = ReasoningHistory(from_the_start=True)

    def _request(self, prompt: Prompt, quirks: Quirks) -> dict[str, Any]:
        return {"temperature": 0} | super()._request(prompt, quirks)

    async def _check(self, attempt: Attempt) -> None:
        """It has loaded, so there is nothing to check."""

    async def aclose(self) -> None:
        await super().aclose()
        # The server has no method to stop it: it stops with its last reference.
        self._llama = None


async def open_model(name: str, environ: Environ) -> LocalModel:
    """May download a model, with progress on standard error. Ctrl-C does not wait for the download."""
    weights = await in_daemon_thread(lambda: find_weights(name or DEFAULT_LOCAL, environ))
    key = secrets.token_urlsafe()
    server = await asyncio.to_thread(_start, weights, key)
    async with make_client(headers={"authorization": f"Bearer {key}"}) as client:
        properties = (await client.get(f"{server.listening_address}/props")).json()
    return LocalModel(name, server, key, properties["default_generation_settings"]["n_ctx"])


def _start(weights: Path, key: str) -> Any:
    template = _template_for(weights)
    # By default OpenMP's threads spin while they wait, which triples the time when the CPUs are shared.
    os.environ.setdefault("GOMP_SPINCOUNT", "3000")
    import xllamacpp

    params = xllamacpp.CommonParams()
    params.model.path = str(weights)
    params.chat_template = template
    params.hostnames, params.port, params.api_keys = ["127.0.0.1"], 0, [key]
    params.ui = params.endpoint_slots = False
    params.verbosity = -1
    params.n_ctx = CONTEXT_TOKENS
    params.cache_ram_mib = PROMPT_CACHE_MIB
    # With one slot, llama.cpp looks in its cache only for a prompt that is unlike the last one.
    params.slot_prompt_similarity = 0
    # A prompt that ends with the model's own message wants a new message, not more of that one.
    params.prefill_assistant = False
    # A cancelled request is noticed between batches.
    params.n_batch = params.n_ubatch = 128
    # Calls mostly repeat text from the prompt, and checking a guess is quicker than writing it.
    params.speculative.types = [xllamacpp.common_speculative_type.COMMON_SPECULATIVE_TYPE_NGRAM_SIMPLE]
    params.speculative.ngram_simple.size_n, params.speculative.ngram_simple.size_m = 3, 7
    params.warmup = params.fit_params = False
    params.cpuparams.n_threads = params.cpuparams_batch.n_threads = _threads()
    try:
        return xllamacpp.Server(params)
    except RuntimeError as error:
        raise SetupError(
            f"llama.cpp could not load {weights}: it may be cut short, of a kind that is too new, "
            f"or too large for this machine's memory. ({error})"
        ) from None


def _template_for(weights: Path) -> str:
    """A chat template that shows functions, or nothing where the file's own does.

    gguf's reader would take seconds over the vocabulary, so this looks for the one key.
    """
    with weights.open("rb") as file:
        header = file.read(_HEADER_BYTES)
    if not header.startswith(b"GGUF"):
        raise SetupError(f"{weights} is not a GGUF file.")
    string_type = (8).to_bytes(4, "little")
    _, _, value = header.partition(b"tokenizer.chat_template" + string_type)
    own = value[8 : 8 + int.from_bytes(value[:8], "little")]
    if b"tool" in own:
        return ""
    if own and b"<|im_start|>" not in own:
        raise SetupError(
            f"The chat template in {weights} cannot show functions, which playbooks need. "
            "Use a model that was made for tool calling."
        )
    return Path(__file__).with_name("chatml.jinja").read_text("utf-8")


def _threads() -> int:
    """llama.cpp's threads wait for each other, so one more than the CPUs that we may use slows them all."""
    cpus = len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1
    limit = Path("/sys/fs/cgroup/cpu.max")
    if limit.is_file():
        quota, period = limit.read_text().split()
        if quota != "max":
            cpus = min(cpus, max(1, int(quota) // int(period)))
    # On larger machines, half are commonly hyperthreads or efficiency cores.
    return min(cpus, max(4, cpus // 2), 16)
