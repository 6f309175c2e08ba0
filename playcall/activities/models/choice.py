"""Which model runs, from `--model` and the environment. A provider's code is imported only when chosen."""

from collections.abc import Mapping
from dataclasses import dataclass

from playcall.activities.models.seam import Model
from playcall.playbooks.errors import SetupError

DEFAULT_GEMINI = "gemini-flash-latest"
DEFAULT_OPENAI = "gpt-5-mini"
DEFAULT_LOCAL = "HuggingFaceTB/SmolLM2-1.7B-Instruct"
FORMS = "gemini:NAME, openai:NAME, local, or local: followed by a GGUF file or a hub name"


@dataclass(frozen=True)
class Choice:
    spec: str
    chosen: bool
    """False when nobody named a model."""
    banner: str
    """The start-up line."""


def setting(environ: Mapping[str, str], *names: str) -> str:
    """The first of these variables that is not blank, without the white space that pasting adds."""
    return next((value for name in names if (value := environ.get(name, "").strip())), "")


def api_key(environ: Mapping[str, str], *names: str) -> str:
    """Refuses a key that cannot go in a header, since HTTP libraries quote such a header in their error."""
    key = setting(environ, *names)
    if not (key.isascii() and key.isprintable()):
        raise SetupError(f"{' or '.join(names)} holds a line break or a non-ASCII character. Paste it again.")
    return key


def gemini_key(environ: Mapping[str, str]) -> str:
    return api_key(environ, "GOOGLE_API_KEY", "GEMINI_API_KEY")


def uses_vertex(environ: Mapping[str, str]) -> bool:
    return setting(environ, "GOOGLE_GENAI_USE_ENTERPRISE", "GOOGLE_GENAI_USE_VERTEXAI").lower() in (
        "true",
        "1",
    )


def choose_model(spec: str | None, environ: Mapping[str, str]) -> Choice:
    """Checks the spec and its settings, without touching the network."""
    named = (spec or "").strip()
    provider, _, name = (part.strip() for part in (named or _default(environ)).partition(":"))
    provider = provider.lower()
    if provider == "local":
        banner = f"Model: {name or DEFAULT_LOCAL}, on this machine. The local model is for trying things out."
    elif provider not in ("gemini", "openai"):
        guess = "gemini" if provider.startswith("gemini") else "local" if ".gguf" in provider else "openai"
        raise SetupError(f"The model {named!r} names no known provider. Use {FORMS}, as in {guess}:{named}.")
    elif not name:
        example = DEFAULT_GEMINI if provider == "gemini" else DEFAULT_OPENAI
        raise SetupError(f"Say which {provider} model to use, as in {provider}:{example}.")
    else:
        where = gemini_service(environ) if provider == "gemini" else _openai_service(environ)
        banner = f"Model: {provider}:{name}, through {where}."
    if not named:
        banner += " Choose another with --model."
    return Choice(f"{provider}:{name}" if name else provider, bool(named), banner)


async def open_model(choice: Choice, environ: Mapping[str, str]) -> Model:
    """For `local`, this may download a model, with progress on standard error."""
    provider, _, name = choice.spec.partition(":")
    if provider == "gemini":
        from playcall.activities.models.gemini import GeminiModel

        return GeminiModel(name, environ)
    if provider == "openai":
        from playcall.activities.models.openai import OpenAIModel

        return OpenAIModel(
            choice.spec,
            model=name,
            base_url=setting(environ, "OPENAI_BASE_URL") or "https://api.openai.com/v1",
            key=api_key(environ, "OPENAI_API_KEY"),
        )
    from playcall.activities.models.local import open_local

    return await open_local(choice.spec, name or DEFAULT_LOCAL, environ)


def _default(environ: Mapping[str, str]) -> str:
    if gemini_key(environ) or uses_vertex(environ):
        return f"gemini:{DEFAULT_GEMINI}"
    if not setting(environ, "OPENAI_API_KEY"):
        return "local"
    if setting(environ, "OPENAI_BASE_URL"):
        raise SetupError(
            "OPENAI_BASE_URL is set, but not which of that server's models to use. "
            "Pass --model openai:NAME, or --model local."
        )
    return f"openai:{DEFAULT_OPENAI}"


def gemini_service(environ: Mapping[str, str]) -> str:
    """Names the service that the environment sets up, or says what is missing."""
    if uses_vertex(environ):
        if not (setting(environ, "GOOGLE_CLOUD_PROJECT") or gemini_key(environ)):
            raise SetupError("Vertex AI needs a project. Set GOOGLE_CLOUD_PROJECT.")
        return "Vertex AI"
    if not gemini_key(environ):
        raise SetupError(
            "Gemini needs a key. Set GEMINI_API_KEY or, for Vertex AI, "
            "GOOGLE_GENAI_USE_VERTEXAI=true and GOOGLE_CLOUD_PROJECT."
        )
    return "the Gemini API"


def _openai_service(environ: Mapping[str, str]) -> str:
    import httpx

    key, base = api_key(environ, "OPENAI_API_KEY"), setting(environ, "OPENAI_BASE_URL")
    if not base:
        if not key:
            raise SetupError("OpenAI needs a key. Set OPENAI_API_KEY, or OPENAI_BASE_URL for another server.")
        return "api.openai.com"
    try:
        url = httpx.URL(base)
    except httpx.InvalidURL:
        url = httpx.URL()
    if url.scheme not in ("http", "https") or not url.host or (url.port or 0) > 65535:
        raise SetupError("OPENAI_BASE_URL must be an http or https URL, such as http://localhost:11434/v1.")
    return url.netloc.decode()
