"""Checking and saving what an agent says about its models."""

import pytest

from playcall.authoring.editing import read_file, save_value
from playcall.authoring.folder import read_agent
from tests.support.agents import write_agent

TWO = {
    "agent.yaml": {"name": "two", "start": "lobby"},
    "playbooks/lobby.yaml": {"goal": "Greet.", "steps": "- Use ${PLAYBOOK: expert}."},
    "playbooks/expert.yaml": {"goal": "Advise."},
}


@pytest.mark.parametrize(
    ("changes", "words"),
    [
        ({"playbooks/expert.yaml": {"model": "claude-sonnet-5"}}, "anthropic:claude-sonnet-5"),
        ({"playbooks/expert.yaml": {"model": "anthropic"}}, "a provider, not a model"),
        ({"playbooks/expert.yaml": {"model": {"thinking": "lots"}}}, "not allowed here"),
        ({"companions/default.yaml": {"model": {"name": "opnai:m"}}}, "openai:m"),
        ({"agent.yaml": {"model": {"prices": {"gpt-4o": {"input": 1, "output": 2}}}}}, "openai:gpt-4o"),
        (
            {"agent.yaml": {"model": {"prices": {"local": {"input": -1, "output": 2}}}}},
            "greater than or equal",
        ),
    ],
)
def test_check_names_a_mistake_about_a_model(tmp_path, changes, words):
    (error,) = read_agent(write_agent(tmp_path, changes, TWO)).errors
    assert words in str(error) and error.file in changes


def test_check_refuses_more_functions_than_a_provider_takes(tmp_path):
    def findings(*uses):
        changes = {}
        for name, (playbook, size) in zip("ab", uses, strict=False):
            changes[f"tools/{name}.yaml"] = {"python": f"{name}.py"}
            changes[f"tools/{name}.py"] = "".join(
                f'def {name}{n}() -> int:\n    """Does."""\n' for n in range(size)
            )
            changes[f"playbooks/{playbook}.yaml"] = {"tools": [name]}
        report = read_agent(write_agent(tmp_path, changes, TWO))
        return [(each.severity, each.message) for each in report.findings if "128" in each.message]

    assert findings(("expert", 127)) == []
    assert findings(("expert", 128)) == [
        ("error", "This offers the model 129 functions, and some providers refuse more than 128.")
    ]
    assert findings(("expert", 100), ("lobby", 60)) == [
        ("warning", "The companion has no room for a: it can offer 128 functions.")
    ]


def test_saving_a_playbook_from_the_consoles_form_keeps_its_model(tmp_path):
    write_agent(tmp_path, {"playbooks/expert.yaml": "goal: Advise.\nmodel: ollama:qwen3\n"}, TWO)
    file = read_file(tmp_path, "playbooks/expert.yaml")
    save_value(
        tmp_path,
        "playbooks/expert.yaml",
        file.version,
        file.value.model_dump(mode="json") | {"goal": "Help."},
    )
    assert (tmp_path / "playbooks/expert.yaml").read_text() == "goal: Help.\nmodel: ollama:qwen3\n"
