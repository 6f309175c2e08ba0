"""Reads the variables that set a provider up, and says what is wrong with them."""

from collections.abc import Mapping
from urllib.parse import urlsplit

from playcall.core.errors import SetupError

Environ = Mapping[str, str]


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
