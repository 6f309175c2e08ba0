"""Finds, fetches or prepares the GGUF file that `local:NAME` stands for. Everything here blocks."""

import re
import shutil
import sys
from pathlib import Path

import platformdirs
from filelock import FileLock, Timeout

from playcall.core.errors import SetupError
from playcall.models.environment import Environ, setting

PREPARED_QUANTS = ("Q8_0", "Q4_0")
"""What a checkpoint can be converted to. The first is the default."""
PREFERRED_QUANTS = ("Q4_K_M", "Q8_0", "Q4_0")

_HUB_NAME = re.compile(r"(?P<repo>\w[\w.-]*/\w[\w.-]*)(?:/(?P<file>.+\.gguf)|:(?P<quant>\w+))?")
# The publisher of these offers safetensors only, or GGUF in some sizes only.
_CONVERTIBLE = re.compile(r"HuggingFaceTB/SmolLM2-[\d.]+[MB]-Instruct")
_SHARD = re.compile(r"-\d{5}-of-\d{5}(?=\.gguf$)")


def find_weights(name: str, environ: Environ) -> Path:
    """Uses the network only if the file is not in the cache yet."""
    path = Path(name).expanduser()
    if path.is_file():
        return path
    hub = _HUB_NAME.fullmatch(name)
    if not hub or hub["repo"].endswith(".gguf"):
        raise SetupError(
            f"There is no file {path}. After local: give a GGUF file, or a hub name: "
            "OWNER/REPO, OWNER/REPO:QUANT or OWNER/REPO/FILE.gguf."
        )
    repo, quant = hub["repo"], (hub["quant"] or "").upper()
    cache = platformdirs.user_cache_path("playcall")
    folder = cache / "models" / repo.replace("/", "--")
    endpoint = setting(environ, "HF_ENDPOINT") or None
    try:
        if _CONVERTIBLE.fullmatch(repo) and not hub["file"]:
            return _prepare(repo, quant or PREPARED_QUANTS[0], folder, endpoint)
        return _fetch(repo, hub["file"], quant, folder, endpoint)
    except SetupError:
        raise
    except Exception as error:  # The hub's client, its HTTP library and the disk share no base class.
        reason = " ".join(str(error).split())[:300] or type(error).__name__
        raise SetupError(
            f"Could not get {name} into {folder}: {reason} "
            "Check the name, the network and the free disk space, or pass --model local:FILE.gguf."
        ) from error


def pick_files(files: list[str], file: str | None, quant: str) -> list[str]:
    """The shards of the one model among `files` that was asked for, or none if that is not clear."""
    models: dict[str, list[str]] = {}
    for name in sorted(files):
        if name.endswith(".gguf") and "mmproj" not in name:
            models.setdefault(_SHARD.sub("", name), []).append(name)
    if file:
        return models.get(_SHARD.sub("", file), [])
    for wanted in [quant] if quant else PREFERRED_QUANTS:
        for name, shards in models.items():
            if re.search(rf"(^|[-._/]){wanted}[-./]", name, re.IGNORECASE):
                return shards
    return next(iter(models.values())) if len(models) == 1 and not quant else []


def _fetch(repo: str, file: str | None, quant: str, folder: Path, endpoint: str | None) -> Path:
    # Written last, so it names only a model that is complete.
    pointer = folder / f"{(file or quant or 'default').replace('/', '--')}.txt"
    if pointer.is_file() and (cached := folder / pointer.read_text("utf-8")).is_file():
        return cached
    from huggingface_hub import HfApi, hf_hub_download

    files = HfApi(endpoint).list_repo_files(repo)
    shards = pick_files(files, file, quant)
    if not shards:
        offered = ", ".join(name for name in files if name.endswith(".gguf"))
        raise SetupError(
            f"Name one of the files of {repo}, as in local:{repo}/FILE.gguf. It has {offered}."
            if offered
            else f"{repo} holds no GGUF file. Look for a repository of that model whose name ends in -GGUF."
        )
    for shard in shards:
        hf_hub_download(repo, shard, local_dir=folder, endpoint=endpoint)
    pointer.write_text(shards[0], "utf-8")
    return folder / shards[0]


def _prepare(repo: str, quant: str, folder: Path, endpoint: str | None) -> Path:
    if quant not in PREPARED_QUANTS:
        raise SetupError(f"{repo} can be prepared as {' or '.join(PREPARED_QUANTS)}, not as {quant}.")
    target = folder / f"{quant}.gguf"
    if target.is_file():
        return target
    from huggingface_hub import hf_hub_download

    from playcall.models.convert import CHECKPOINT_FILES, convert

    checkpoint = folder / "checkpoint"
    folder.mkdir(parents=True, exist_ok=True)
    lock = FileLock(folder / "lock")
    try:
        held = lock.acquire(blocking=False)
    except Timeout:
        print(f"Waiting for another process, which is preparing {repo}.", file=sys.stderr)
        held = lock.acquire()
    with held:
        if not target.is_file():
            print(f"Fetching {repo} into {folder}. This happens once.", file=sys.stderr)
            for name in CHECKPOINT_FILES:
                hf_hub_download(repo, name, local_dir=checkpoint, endpoint=endpoint)
            partial = target.with_suffix(".partial")
            convert(checkpoint, partial, quant)
            partial.replace(target)
            shutil.rmtree(checkpoint)
    return target
