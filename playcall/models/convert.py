"""Turns a SmolLM2 or SmolLM3 checkpoint, in safetensors, into a quantized GGUF file."""

import json
import math
from contextlib import ExitStack
from pathlib import Path
from typing import Any

import gguf
import ml_dtypes  # noqa: F401 - safetensors can read bfloat16 into numpy only once this is imported
import numpy as np
from safetensors import safe_open
from tqdm import tqdm

CHECKPOINT_FILES = ("config.json", "tokenizer.json", "tokenizer_config.json", "model.safetensors")
"""Of SmolLM2. SmolLM3 has its weights in several files, and its chat template in one of its own."""

_Q8 = gguf.GGMLQuantizationType.Q8_0
_F32 = gguf.GGMLQuantizationType.F32


def convert(checkpoint: Path, target: Path, quant: str) -> None:
    """Holds one tensor in memory at a time."""
    config, tokenizer, chat = (json.loads((checkpoint / name).read_bytes()) for name in CHECKPOINT_FILES[:3])
    third = config.get("model_type") == "smollm3"
    writer = gguf.GGUFWriter(target, "smollm3" if third else "llama")
    _describe_network(writer, config)
    _describe_tokenizer(writer, config, tokenizer, "llama-bpe" if third else "smollm")
    template = chat.get("chat_template") or (checkpoint / "chat_template.jinja").read_text("utf-8")
    writer.add_chat_template(template)
    gguf_names = gguf.get_tensor_name_map(gguf.MODEL_ARCH.LLAMA, config["num_hidden_layers"])
    rotated = {"q_proj": config["num_attention_heads"], "k_proj": config["num_key_value_heads"]}
    paths = sorted(checkpoint.glob("*.safetensors"))

    with ExitStack() as stack:
        stack.callback(writer.close)
        files = [stack.enter_context(safe_open(path, "numpy")) for path in paths]
        sources = {name: file for file in files for name in file.keys()}  # noqa: SIM118 - not a mapping
        kinds = {}
        for name, source in sources.items():
            shape = source.get_slice(name).get_shape()
            # The embeddings also score the output, where lost precision shows most.
            kind = _F32 if len(shape) == 1 else _Q8 if "embed" in name else gguf.GGMLQuantizationType[quant]
            block, block_bytes = gguf.GGML_QUANT_SIZES[kind]
            size = math.prod(shape) // block * block_bytes
            gguf_name = gguf_names.get_name(name, try_suffixes=[".weight"])
            assert gguf_name, name
            writer.add_tensor_info(gguf_name, shape, np.dtype(np.float32), size, kind)
            kinds[name] = kind
        writer.write_header_to_file()
        writer.write_kv_data_to_file()
        writer.write_ti_data_to_file()
        for name, kind in tqdm(kinds.items(), desc="Preparing the model", unit="tensor", disable=None):
            weights = sources[name].get_tensor(name).astype(np.float32)
            if heads := rotated.get(name.split(".")[-2]):
                weights = weights[_paired_rows(len(weights), heads)]
            writer.write_tensor_data(gguf.quantize(weights, kind))


def _paired_rows(rows: int, heads: int) -> list[int]:
    """Transformers rotates row i of a head with row i + half; llama.cpp rotates neighbouring rows."""
    size = rows // heads
    return [head * size + i // 2 + i % 2 * (size // 2) for head in range(heads) for i in range(size)]


def _describe_network(writer: gguf.GGUFWriter, config: dict[str, Any]) -> None:
    writer.add_block_count(config["num_hidden_layers"])
    writer.add_context_length(config["max_position_embeddings"])
    writer.add_embedding_length(config["hidden_size"])
    writer.add_feed_forward_length(config["intermediate_size"])
    writer.add_head_count(config["num_attention_heads"])
    writer.add_head_count_kv(config["num_key_value_heads"])
    writer.add_rope_freq_base(config["rope_theta"])
    writer.add_layer_norm_rms_eps(config["rms_norm_eps"])


def _describe_tokenizer(
    writer: gguf.GGUFWriter, config: dict[str, Any], tokenizer: dict[str, Any], splitting: str
) -> None:
    tokens = {number: token for token, number in tokenizer["model"]["vocab"].items()}
    added = {each["id"]: each for each in tokenizer["added_tokens"]}
    tokens |= {number: each["content"] for number, each in added.items() if number not in tokens}
    types = [gguf.TokenType.NORMAL] * len(tokens)
    for number, each in added.items():
        types[number] = gguf.TokenType.CONTROL if each.get("special", True) else gguf.TokenType.USER_DEFINED
    merges = tokenizer["model"]["merges"]
    writer.add_tokenizer_model("gpt2")
    writer.add_tokenizer_pre(splitting)
    writer.add_token_list([tokens[number] for number in range(len(tokens))])
    writer.add_token_types(types)
    writer.add_token_merges([" ".join(pair) if isinstance(pair, list) else pair for pair in merges])
    writer.add_bos_token_id(config["bos_token_id"])
    writer.add_eos_token_id(config["eos_token_id"])
    writer.add_add_bos_token(False)
