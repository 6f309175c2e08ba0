import subprocess
import sys


def test_choosing_imports_no_provider():
    code = "import sys, playcall.models.choice as c; c.choose_model(None, {}); print(*sys.modules)"
    modules = subprocess.check_output([sys.executable, "-c", code], text=True).split()
    heavy = {
        "google.genai",
        "openai",
        "anthropic",
        "boto3",
        "pydantic_ai",
        "xllamacpp",
        "huggingface_hub",
        "numpy",
    }
    assert not heavy & set(modules)
