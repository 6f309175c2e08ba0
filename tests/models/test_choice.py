import subprocess
import sys

import pytest

from playcall.activities.models.choice import DEFAULT_GEMINI, DEFAULT_OPENAI, choose_model
from playcall.playbooks.errors import SetupError


@pytest.mark.parametrize(
    ("environ", "spec"),
    [
        ({}, "local"),
        ({"OPENAI_API_KEY": " "}, "local"),
        ({"OPENAI_API_KEY": "k"}, f"openai:{DEFAULT_OPENAI}"),
        ({"GEMINI_API_KEY": "k\n", "OPENAI_API_KEY": "k"}, f"gemini:{DEFAULT_GEMINI}"),
        ({"GOOGLE_GENAI_USE_VERTEXAI": "True", "GOOGLE_CLOUD_PROJECT": "p"}, f"gemini:{DEFAULT_GEMINI}"),
    ],
)
def test_the_environment_picks_a_model_that_nobody_chose(environ, spec):
    choice = choose_model(None, environ)
    assert (choice.spec, choice.chosen) == (spec, False)
    assert ("trying things out" in choice.banner) == (spec == "local")


def test_the_banner_names_the_server_but_not_its_password():
    choice = choose_model(" OpenAI: llama3:8b", {"OPENAI_BASE_URL": "http://me:secret@localhost:8000/v1"})
    assert (choice.spec, choice.chosen) == ("openai:llama3:8b", True)
    assert choice.banner == "Model: openai:llama3:8b, through localhost:8000."


@pytest.mark.parametrize(
    ("spec", "environ", "remedy"),
    [
        ("gpt-4o", {}, "openai:gpt-4o"),
        ("gemini-2.5-pro", {}, "gemini:gemini-2.5-pro"),
        ("tiny.gguf", {}, "local:tiny.gguf"),
        ("openai:", {"OPENAI_API_KEY": "k"}, "Say which"),
        ("openai:m", {}, "OPENAI_API_KEY"),
        ("openai:m", {"OPENAI_API_KEY": "sk-a\nb"}, "Paste it again"),
        ("openai:m", {"OPENAI_BASE_URL": "localhost:8000"}, "http or https"),
        (None, {"OPENAI_BASE_URL": "http://localhost/v1", "OPENAI_API_KEY": "k"}, "--model openai:NAME"),
        ("gemini:m", {}, "GEMINI_API_KEY"),
        ("gemini:m", {"GOOGLE_GENAI_USE_VERTEXAI": "1"}, "GOOGLE_CLOUD_PROJECT"),
    ],
)
def test_a_bad_setting_gets_its_remedy(spec, environ, remedy):
    with pytest.raises(SetupError, match=remedy):
        choose_model(spec, environ)


def test_choosing_imports_no_provider():
    code = "import sys, playcall.activities.models.choice as c; c.choose_model(None, {}); print(*sys.modules)"
    modules = subprocess.check_output([sys.executable, "-c", code], text=True).split()
    assert not {"google.genai", "xllamacpp", "huggingface_hub", "numpy"} & set(modules)
