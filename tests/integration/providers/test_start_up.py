"""A bad key or name is found before the first customer, and nothing else stops a start."""

import socket

import pytest

from playcall.core.errors import SetupError
from tests.integration.providers.prompts import HELLO, changed, every_provider
from tests.support.providers import PROVIDERS
from tests.support.providers.rules import Refusal

KEYS = {
    "gemini": "GEMINI_API_KEY",
    "openai": "OPENAI_API_KEY",
    "azure": "AZURE_OPENAI_API_KEY",
    "anthropic": "ANTHROPIC_API_KEY",
    "bedrock": "AWS_SECRET_ACCESS_KEY",
    "openrouter": "OPENROUTER_API_KEY",
    "deepseek": "OPENAI_API_KEY",
    "mistral": "OPENAI_API_KEY",
}
WITH_OWN_PREFIX = [name for name in PROVIDERS if name not in ("deepseek", "mistral", "template")]


@every_provider
async def test_a_good_start_spends_no_tokens(providers, name):
    server, model = await providers.start(name)
    assert (model.name, server.asked, server.refused, providers.warnings) == (server.spec, [], [], [])


@pytest.mark.parametrize("name", KEYS)
async def test_a_bad_key_stops_the_start_and_is_not_repeated(providers, name):
    server = await providers.server(name)
    with pytest.raises(SetupError, match="Check the API key") as caught:
        await providers.open(server, server.spec, **{KEYS[name]: "wrong-secret-key"})
    assert "wrong-secret-key" not in str(caught.value) and not server.asked


async def test_missing_google_credentials_stop_the_start(providers, monkeypatch, tmp_path):
    server = await providers.server("vertex")
    monkeypatch.setenv("GOOGLE_APPLICATION_CREDENTIALS", str(tmp_path / "missing.json"))
    with pytest.raises(SetupError, match="GOOGLE_APPLICATION_CREDENTIALS"):
        await providers.open(server, server.spec)


@pytest.mark.parametrize("name", [name for name in PROVIDERS if name != "template"])
async def test_a_misspelt_name_stops_the_start(providers, name):
    server = await providers.server(name)
    with pytest.raises(SetupError, match=f"Did you mean `{server.model}"):
        await providers.open(server, server.spec + "x")
    assert not server.asked


@pytest.mark.parametrize(
    ("name", "model", "remedy"),
    [
        ("openai", "gpt-5-mini", "not among"),
        ("bedrock", "anthropic.claude-sonnet-5-6", r"Did you mean `\w+\.anthropic\.claude-sonnet-5-6`"),
    ],
)
async def test_a_listed_model_that_cannot_be_called_stops_the_start(providers, name, model, remedy):
    with pytest.raises(SetupError, match=remedy):
        await providers.start(name, model)


@pytest.mark.parametrize("name", ["anthropic", "ollama"])
async def test_a_retired_model_or_one_without_functions_stops_the_start(providers, name):
    catalog = PROVIDERS[name].catalog
    unusable = next(
        model for model, traits in catalog.items() if traits.retired or not getattr(traits, "tools", True)
    )
    with pytest.raises(SetupError, match=r"not among|cannot call functions"):
        await providers.start(name, unusable)


@every_provider
@pytest.mark.parametrize("trouble", ["down", "no list"])
async def test_a_provider_that_is_down_or_lists_nothing_does_not_stop_the_start(providers, name, trouble):
    server = await providers.server(name)
    server.down, server.lists_models = trouble == "down", trouble != "no list"
    model = await providers.open(server, server.spec)
    assert providers.warnings or trouble == "no list"
    server.down = False
    assert (await model.complete(HELLO, len)).message.text == "You said: Hi"


@pytest.mark.parametrize("name", ["gemini", "openai", "anthropic", "bedrock", "ollama", "mistral"])
async def test_nor_does_one_that_cannot_be_reached(providers, name):
    server = await providers.server(name)
    with socket.socket() as unheard:
        unheard.bind(("127.0.0.1", 0))
        ports = server.url.rpartition(":")[2], str(unheard.getsockname()[1])
        await providers.open(server, server.spec, **{k: v.replace(*ports) for k, v in server.environ.items()})
    assert "could not be reached" in providers.warnings[0] and not server.requests


@pytest.mark.parametrize("name", ["deepseek", "openai"])
async def test_a_gateway_may_serve_a_name_that_it_does_not_list(providers, name):
    server = await providers.server(name)
    server.traits = lambda _: server.models[server.model]
    assert (await providers.open(server, "openai:an-alias")).name == "openai:an-alias"


@pytest.mark.parametrize("name", ["deepseek", "openai"])
async def test_and_may_have_keys_that_are_good_for_calls_alone(providers, name):
    server = await providers.server(name)
    server.lists_models, server.no_listing = False, Refusal("Not allowed on this route", 401)
    assert (await providers.open(server, server.spec)).name == server.spec


async def test_a_public_list_does_not_hide_a_bad_key(providers):
    server = await providers.server("openrouter")
    variables = {"OPENAI_BASE_URL": f"{server.url}/api/v1", "OPENAI_API_KEY": "sk-wrong"}
    with pytest.raises(SetupError, match="Check the API key"):
        await providers.open(server, f"openai:{server.model}", **variables)


async def test_what_could_not_be_learned_at_the_start_is_learned_later(providers):
    server = await providers.server("azure")
    server.down = True
    model = await providers.open(server, "azure:support-bot")
    server.down = False
    assert (await model.complete(HELLO, len)).message.text
    assert (await model.complete(HELLO, len)).usage.cost > 0


@pytest.mark.parametrize("name", WITH_OWN_PREFIX)
async def test_with_only_a_key_a_listed_chat_model_is_picked(providers, name):
    server = await providers.server(name)
    model = await providers.open(server, name if name in ("bedrock", "ollama") else None)
    assert not providers.warnings
    assert (await model.complete(HELLO, len)).message.text == "You said: Hi"
    traits = server.asked[0].traits
    assert (traits.kind, traits.retired, "preview" in model.name) == ("chat", False, False)


@pytest.mark.parametrize(
    ("name", "future"),
    [("openai", "gpt-9-pebble"), ("gemini", "gemini-9-boron"), ("anthropic", "claude-ode-9")],
)
async def test_the_pick_works_when_all_of_todays_models_are_gone(providers, name, future):
    server = await providers.server(name)
    server.models = {future: server.models[server.model]}
    model = await providers.open(server, None)
    for level in ("none", "low"):
        prompt = changed(HELLO, thinking=level, temperature=0)
        assert (await model.complete(prompt, len)).message.text == "You said: Hi"
    assert model.name == f"{name}:{future}"


@pytest.mark.parametrize("name", ["gemini", "openai", "anthropic", "openrouter", "bedrock", "azure"])
async def test_with_only_a_key_and_no_list_the_start_goes_on(providers, name):
    server = await providers.server(name)
    server.down = True
    model = await providers.open(server, name)
    assert "picked from the price list" in providers.warnings[0] and model.name.startswith(f"{name}:")


async def test_bedrock_takes_an_api_key(providers):
    server = await providers.server("bedrock")
    model = await providers.open(server, None, AWS_BEARER_TOKEN_BEDROCK=server.api_key)
    await model.complete(HELLO, len)
    assert server.asked[0].headers["authorization"] == f"Bearer {server.api_key}"


async def test_geminis_alias_from_the_first_release_works(providers):
    server, model = await providers.start("gemini", "gemini-flash-latest")
    answer = await model.complete(changed(HELLO, temperature=0), len)
    assert (answer.message.text, server.refused) == ("You said: Hi", [])
    assert "temperature" not in server.asked[0].body["generationConfig"] and answer.usage.cost
