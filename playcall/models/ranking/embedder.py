"""Sentence embeddings from an ONNX model, which is fetched and loaded when it is first needed."""

import hashlib
import re
import threading
from collections.abc import Mapping
from contextlib import suppress
from pathlib import Path
from typing import TYPE_CHECKING

from playcall.core.logs import log

if TYPE_CHECKING:
    import numpy as np
    from numpy.typing import NDArray

DEFAULT_MODEL = "Xenova/all-MiniLM-L6-v2"
MAX_TOKENS = 256
_WEIGHTS = ("onnx/model_quantized.onnx", "onnx/model.onnx", "model_quantized.onnx", "model.onnx")
# English models have some 30,000 to 50,000 tokens, multilingual ones well over 100,000.
_MULTILINGUAL_VOCABULARY = 100_000
_LETTERS = re.compile(r"[^\W\d_]+")


class Encoder:
    """A loaded sentence-transformers model with mean pooling. Its methods block, and suit any thread."""

    def __init__(self, weights: Path, tokenizer: Path) -> None:
        import onnxruntime
        from tokenizers import Tokenizer, Truncation

        settings = Tokenizer.from_file(tokenizer)
        settings.padding, settings.truncation = None, Truncation(MAX_TOKENS)
        self._tokenizer = settings.compile()
        vocabulary = self._tokenizer.get_vocab()
        self._words = None
        if len(vocabulary) < _MULTILINGUAL_VOCABULARY:
            self._words = {token.lstrip("Ġ▁").lower() for token in vocabulary}
        options = onnxruntime.SessionOptions()
        # Conversations run side by side, so more threads for each would not help.
        options.intra_op_num_threads = 1
        options.log_severity_level = 3
        self._session = onnxruntime.InferenceSession(weights, options, providers=["CPUExecutionProvider"])
        self._inputs = [given.name for given in self._session.get_inputs()]
        with weights.open("rb") as file:
            self.identity = hashlib.file_digest(file, "sha256").hexdigest()[:16]
            """Changes whenever the vectors would, so it can name a cache."""

    def encode(self, text: str) -> "NDArray[np.float32]":
        """A vector of length 1. Texts are not batched: a quantized model would let them affect each other."""
        import numpy as np

        ids = np.array([self._tokenizer.encode(text.encode(errors="replace").decode()).ids], dtype=np.int64)
        known = {"input_ids": ids, "attention_mask": np.ones_like(ids), "token_type_ids": np.zeros_like(ids)}
        states = self._session.run(None, {name: known[name] for name in self._inputs})[0]
        vector: NDArray[np.float32] = states[0].mean(axis=0)
        return vector / np.linalg.norm(vector)

    def fluency(self, text: str) -> float:
        """From 0 to 1, how much of the text is in a language that the model knows."""
        if self._words is None:
            return 1
        # An English vocabulary holds most English words whole, and spells other languages out in pieces.
        words = _LETTERS.findall(text.lower())
        known = sum(len(word) for word in words if word.isascii() and word in self._words)
        return known / max(1, sum(map(len, words)))


class Embedder:
    """A model in a folder, or on the Hugging Face hub."""

    def __init__(self, name: str) -> None:
        self._name = name
        self._lock = threading.Lock()
        self._encoder: Encoder | None = None
        self._tried = False

    def load(self) -> Encoder | None:
        """Blocks while the model is fetched. None if it cannot be had."""
        with self._lock:
            if not self._tried:
                self._tried = True
                try:
                    encoder = Encoder(self._find(*_WEIGHTS), self._find("tokenizer.json"))
                    encoder.encode("ready")
                    self._encoder = encoder
                # The hub, the tokenizer and the runtime share no narrower base class.
                except Exception as error:
                    log.warning(
                        "embedding model unavailable, ranking by words alone",
                        model=self._name,
                        cause=str(error),
                        remedy="set PLAYCALL_EMBEDDINGS to a model's folder, or to none",
                    )
            return self._encoder

    def _find(self, *names: str) -> Path:
        folder = Path(self._name).expanduser()
        if folder.is_dir() or folder.is_absolute():
            found = next((folder / name for name in names if (folder / name).is_file()), None)
        else:
            found = self._from_hub(names)
        if found is None:
            raise FileNotFoundError(f"{self._name} has no {' or '.join(names)}")
        return found

    def _from_hub(self, names: tuple[str, ...]) -> Path | None:
        from huggingface_hub import get_hf_file_metadata, hf_hub_download, hf_hub_url, try_to_load_from_cache
        from huggingface_hub.errors import RemoteEntryNotFoundError

        for name in names:
            if isinstance(cached := try_to_load_from_cache(self._name, name), str):
                return Path(cached)
        for name in names:
            with suppress(RemoteEntryNotFoundError):
                # With no network this fails at once, where a download would keep trying, loudly, for 20 s.
                get_hf_file_metadata(hf_hub_url(self._name, name))
                return Path(hf_hub_download(self._name, name))
        return None


def open_embedder(environ: Mapping[str, str]) -> Embedder | None:
    """The model that `PLAYCALL_EMBEDDINGS` names, or None where it says `none`. Nothing is loaded yet."""
    name = environ.get("PLAYCALL_EMBEDDINGS", "").strip() or DEFAULT_MODEL
    return None if name.lower() == "none" else Embedder(name)
