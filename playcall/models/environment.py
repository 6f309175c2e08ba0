"""Reads the variables that set a provider up, and says what is wrong with them."""

from collections.abc import Mapping
from typing import NamedTuple
from urllib.parse import urlsplit

from playcall.core.errors import SetupError

Environ = Mapping[str, str]

OPENAI_URL = "https://api.openai.com/v1"


def setting(environ: Environ, *names: str) -> str:
    """The first of these variables that is not blank, without the white space that pasting adds."""
    return next((value for name in names if (value := environ.get(name, "").strip())), "")


def api_key(environ: Environ, *names: str) -> str:
    """Refuses a key that cannot go in a header, since HTTP libraries quote such a header in their error."""
    key = setting(environ, *names)
    if not (key.isascii() and key.isprintable()):
        raise SetupError(f"{' or '.join(names)} holds a line break or a non-ASCII character. Paste it again.")
    return key


def url_setting(environ: Environ, name: str, default: str = "") -> str:
    url = setting(environ, name) or default
    if url and not host_of(url):
        raise SetupError(f"{name} must be an http or https URL, such as {default or 'https://HOST/PATH'}.")
    return url


def host_of(url: str) -> str:
    """HOST or HOST:PORT, without any password. Empty unless this is an http or https URL."""
    try:
        parts = urlsplit(url)
        usable = parts.scheme in ("http", "https") and parts.hostname and parts.port != 0
    except ValueError:
        return ""
    return parts.netloc.rpartition("@")[2] if usable and url.isprintable() and " " not in url else ""


class KeyedApi(NamedTuple):
    """A provider that needs only a key."""

    key_variable: str
    url_variable: str
    default_url: str

    def url_and_key(self, environ: Environ) -> tuple[str, str]:
        if not (key := api_key(environ, self.key_variable)):
            raise SetupError(f"This model needs a key. Set {self.key_variable}.")
        return url_setting(environ, self.url_variable, self.default_url), key

    def service(self, environ: Environ) -> str:
        return host_of(self.url_and_key(environ)[0])


ANTHROPIC = KeyedApi("ANTHROPIC_API_KEY", "ANTHROPIC_BASE_URL", "https://api.anthropic.com")
OPENROUTER = KeyedApi("OPENROUTER_API_KEY", "OPENROUTER_BASE_URL", "https://openrouter.ai/api/v1")


def gemini_key(environ: Environ) -> str:
    return api_key(environ, "GOOGLE_API_KEY", "GEMINI_API_KEY")


def uses_vertex(environ: Environ) -> bool:
    flag = setting(environ, "GOOGLE_GENAI_USE_ENTERPRISE", "GOOGLE_GENAI_USE_VERTEXAI")
    return flag.lower() in ("true", "1")


def ollama_url(environ: Environ) -> str:
    """As in Ollama's own clients, OLLAMA_HOST may leave out the scheme, the host or the port."""
    url = setting(environ, "OLLAMA_HOST")
    if "://" not in url:
        host, slash, path = url.partition("/")
        has_port = ":" in host.rpartition("]")[2]
        url = f"http://{'127.0.0.1' * (host[:1] in ':')}{host}{'' if has_port else ':11434'}{slash}{path}"
    if not host_of(url):
        raise SetupError("OLLAMA_HOST must be HOST:PORT or a URL, such as http://127.0.0.1:11434.")
    # The server reads the same variable, where 0.0.0.0 means that it listens on every address.
    return url.replace("//0.0.0.0", "//127.0.0.1").rstrip("/").removesuffix("/v1").removesuffix("/api")


def gemini_service(environ: Environ) -> str:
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


def openai_service(environ: Environ) -> str:
    key, base = api_key(environ, "OPENAI_API_KEY"), url_setting(environ, "OPENAI_BASE_URL")
    if base and setting(environ, "OPENAI_RESPONSES_BASE_URL"):
        raise SetupError("Set OPENAI_BASE_URL (Chat Completions) or OPENAI_RESPONSES_BASE_URL, not both.")
    if not (key or base):
        raise SetupError("OpenAI needs a key. Set OPENAI_API_KEY, or OPENAI_BASE_URL for another server.")
    return host_of(base or url_setting(environ, "OPENAI_RESPONSES_BASE_URL", OPENAI_URL))


def azure_service(environ: Environ) -> str:
    key, url = api_key(environ, "AZURE_OPENAI_API_KEY"), url_setting(environ, "AZURE_OPENAI_ENDPOINT")
    if not (key and url):
        raise SetupError("Azure OpenAI needs both AZURE_OPENAI_ENDPOINT and AZURE_OPENAI_API_KEY.")
    return host_of(url)


def bedrock_service(environ: Environ) -> str:
    api_key(environ, "AWS_BEARER_TOKEN_BEDROCK")
    return "Amazon Bedrock"


def ollama_service(environ: Environ) -> str:
    return f"Ollama at {host_of(ollama_url(environ))}"
