import sys

import pytest

from playcall.core.errors import SetupError
from playcall.models import registry
from playcall.models.choice import choose_model
from playcall.models.environment import ollama_url
from playcall.models.picking import pick, pick_unlisted
from playcall.models.prices import listing


@pytest.mark.parametrize(
    ("environ", "provider"),
    [
        ({}, "local"),
        ({"OPENAI_API_KEY": " "}, "local"),
        ({"AWS_ACCESS_KEY_ID": "k", "OLLAMA_HOST": "h"}, "local"),
        ({"OPENAI_API_KEY": "k", "ANTHROPIC_API_KEY": "k"}, "openai"),
        ({"ANTHROPIC_API_KEY": "k"}, "anthropic"),
        ({"GEMINI_API_KEY": "k\n", "OPENAI_API_KEY": "k"}, "gemini"),
        ({"GOOGLE_GENAI_USE_VERTEXAI": "True", "GOOGLE_CLOUD_PROJECT": "p"}, "gemini"),
    ],
)
def test_the_environment_picks_a_provider_that_nobody_chose(environ, provider):
    choice = choose_model(None, environ)
    assert (choice.spec, choice.chosen) == (provider, False)
    assert ("trying things out" in choice.banner("m")) == (provider == "local")


def test_only_a_whole_name_counts_as_chosen():
    chosen = [choose_model(spec, {}).chosen for spec in ("ollama", "ollama:m", "local", "local:m.gguf")]
    assert chosen == [False, True, True, True]


def test_the_banner_names_the_server_but_not_its_password():
    choice = choose_model(" OpenAI: llama3:8b", {"OPENAI_BASE_URL": "http://me:secret@localhost:8000/v1"})
    assert (choice.spec, choice.chosen) == ("openai:llama3:8b", True)
    assert choice.banner(choice.spec) == "Model: openai:llama3:8b, through localhost:8000."


@pytest.mark.parametrize(
    ("spec", "environ", "remedy"),
    [
        ("gpt-4o", {}, "openai:gpt-4o"),
        ("gemini-2.5-pro", {}, "gemini:gemini-2.5-pro"),
        ("claude-haiku-4-5", {}, "anthropic:claude-haiku-4-5"),
        ("antropic:m", {}, "anthropic:m"),
        ("google:m", {}, "gemini:m"),
        ("qwen3:8b", {}, "ollama:qwen3:8b"),
        ("tiny.gguf", {}, "local:tiny.gguf"),
        ("openai:", {"OPENAI_API_KEY": "k"}, "Say which"),
        ("openai:m", {}, "OPENAI_API_KEY"),
        ("openai:m", {"OPENAI_API_KEY": "sk-a\nb"}, "Paste it again"),
        ("openai:m", {"OPENAI_BASE_URL": "localhost:8000"}, "http or https"),
        ("openai:m", {"OPENAI_BASE_URL": "http://localhost:99999"}, "http or https"),
        ("openai:m", {"OPENAI_BASE_URL": "http://a", "OPENAI_RESPONSES_BASE_URL": "http://b"}, "not both"),
        (None, {"OPENAI_BASE_URL": "http://localhost/v1", "OPENAI_API_KEY": "k"}, "--model openai:NAME"),
        ("gemini:m", {}, "GEMINI_API_KEY"),
        ("gemini:m", {"GOOGLE_GENAI_USE_VERTEXAI": "1"}, "GOOGLE_CLOUD_PROJECT"),
        ("anthropic:m", {}, "ANTHROPIC_API_KEY"),
        ("openrouter:a/b", {}, "OPENROUTER_API_KEY"),
        ("azure:m", {"AZURE_OPENAI_API_KEY": "k"}, "AZURE_OPENAI_ENDPOINT"),
        ("ollama:m", {"OLLAMA_HOST": "ftp://h"}, "OLLAMA_HOST"),
    ],
)
def test_a_bad_setting_gets_its_remedy(spec, environ, remedy):
    with pytest.raises(SetupError, match=remedy):
        choose_model(spec, environ)


@pytest.mark.parametrize("provider", ["anthropic", "bedrock", "local"])
def test_a_missing_extra_is_named(monkeypatch, provider):
    monkeypatch.setitem(sys.modules, registry.PROVIDERS[provider].modules[0], None)
    with pytest.raises(SetupError, match=rf"install playcall\[{provider}\]"):
        choose_model(f"{provider}:m", {"ANTHROPIC_API_KEY": "k"})


@pytest.mark.parametrize(
    ("host", "url"),
    [
        ("", "http://127.0.0.1:11434"),
        ("0.0.0.0", "http://127.0.0.1:11434"),
        (":8080", "http://127.0.0.1:8080"),
        ("[::1]", "http://[::1]:11434"),
        ("gpu.example:1/ollama", "http://gpu.example:1/ollama"),
        (" https://gpu.example/v1/ ", "https://gpu.example"),
    ],
)
def test_ollamas_address_may_be_written_as_for_its_own_client(host, url):
    assert ollama_url({"OLLAMA_HOST": host}) == url


@pytest.mark.parametrize(
    ("listed", "picked"),
    [
        (["gpt-4o", "gpt-5.4-mini", "gpt-5.4-mini-2026-03-17", "gpt-6-astra", "gpt-image-2"], "gpt-5.4-mini"),
        (["gpt-6-astra", "gpt-12-pebble", "gpt-9.5-pebble", "gpt-13-preview"], "gpt-12-pebble"),
        (["gpt-6-astra", "gpt-4o-mini-tts", "gpt-4o-mini-transcribe"], "gpt-6-astra"),
        (["whisper-1", "text-embedding-3-small"], ""),
    ],
    ids=["quick and stable", "newer than the price list", "dear if need be", "none"],
)
def test_a_model_is_picked_from_a_list(listed, picked):
    assert pick(listed, "openai") == picked


@pytest.mark.parametrize(
    "seller", [each.price_list for each in registry.BUILT_IN_PROVIDERS if each.price_list]
)
def test_the_price_list_has_a_model_to_pick_for_a_provider_that_lists_none(seller):
    assert listing(seller, pick_unlisted(seller))
