"""Every spelling of a language tag that `check` accepts means the same."""

import pytest

from playcall.authoring.folder import build_release
from playcall.core.languages import in_language, languages_for
from playcall.engine.records.rules import rules_of
from playcall.playbooks.built_in_messages import agreement
from tests.support.agents import write_agent


@pytest.mark.parametrize("tag", ["pt-BR", "pt_BR", "PT-br"])
def test_the_engine_speaks_and_understands_the_agents_language(tmp_path, tag):
    rules = rules_of(build_release(write_agent(tmp_path / "agent", {"agent.yaml": {"language": tag}})))
    assert rules.say("nudge", tag) == rules.say("nudge", "pt-BR") == "Ainda está aí?"
    assert "sim" in agreement(tag)[0]
    assert in_language({tag: "Confirma?", "en": "Sure?"}, "pt-BR") == "Confirma?"
    assert languages_for(tag, {"pt", "pt-BR", "pt-PT", "ptx"}) == {"pt", "pt-BR"}
