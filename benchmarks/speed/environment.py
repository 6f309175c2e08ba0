"""The peers' own virtual environment, and the variables that every process of a benchmark gets."""

import hashlib
import os
import shutil
import subprocess
import sys
from pathlib import Path

from platformdirs import user_cache_path

REQUIREMENTS = Path(__file__).with_name("requirements.txt")


def peers_python() -> Path:
    """Installs the peers if these pins have not been installed yet."""
    pins = hashlib.sha256(REQUIREMENTS.read_bytes() + sys.version.encode()).hexdigest()[:12]
    prefix = user_cache_path("playcall") / f"peers-{pins}"
    python, complete = prefix / "bin" / "python", prefix / "complete"
    if not complete.exists():
        print(f"Installing the peers into {prefix}", file=sys.stderr)
        uv = shutil.which("uv")
        create = [sys.executable, "-m", "venv", "--clear", *(["--without-pip"] if uv else []), prefix]
        install = [uv, "pip", "install", "--python", python] if uv else [python, "-m", "pip", "install"]
        subprocess.run(create, check=True)
        subprocess.run([*install, "--quiet", "--requirement", REQUIREMENTS], check=True)
        complete.touch()
    return python


def variables(stub: str) -> dict[str, str]:
    """Only a few are inherited, so no real key, proxy, tracing endpoint or setting reaches a contender."""
    kept = ("PATH", "HOME", "LANG", "TMPDIR", "XDG_CACHE_HOME")
    return {name: os.environ[name] for name in kept if name in os.environ} | {
        "STUB_URL": stub,
        "OPENAI_BASE_URL": f"{stub}/v1",
        "OPENAI_API_KEY": "stub",
        "GOOGLE_GEMINI_BASE_URL": stub,
        "GOOGLE_API_KEY": "stub",
        "GOOGLE_GENAI_USE_VERTEXAI": "false",
        "OPENAI_AGENTS_DISABLE_TRACING": "1",
        "LANGSMITH_TRACING": "false",
        "OTEL_SDK_DISABLED": "true",
        "HF_HUB_OFFLINE": "1",
    }
