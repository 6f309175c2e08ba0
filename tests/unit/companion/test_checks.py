import pytest

from playcall.authoring.folder import read_agent
from tests.support.companion import FILES, companion
from tests.support.engine import write_agent

ENTRY = {"name": "late", "steps": ["Look it up."]}


def findings(folder, files):
    return [
        str(finding)
        for finding in read_agent(write_agent(folder, files)).findings
        if "companion" in str(finding) or "profile" in str(finding) or "policy" in str(finding)
    ]


def test_a_sound_companion_has_no_findings(tmp_path):
    assert (
        findings(
            tmp_path, companion(guidance=[ENTRY], tools=["policy", {"name": "orders", "use": "reactive"}])
        )
        == []
    )


@pytest.mark.parametrize(
    ("files", "message"),
    [
        (companion(tools=["polcy"]), "Did you mean `policy`?"),
        (companion(tools=["policy", "policy"]), "listed twice"),
        (companion(guidance=[ENTRY, ENTRY]), "`late` is taken"),
        (companion(guidance=[ENTRY | {"tools": ["nothing"]}]), "No tool is named `nothing`"),
        (companion(guidance=[ENTRY | {"steps": ["Use ${TOOL: orders}"]}]), "offers nothing here"),
        (companion() | {"profiles/gold.yaml": {"companion": "vip"}}, "No companion is named `vip`"),
        (companion() | {"profiles/gold.yaml": {"queues": ["vip"]}}, "No queue is named `vip`"),
        (FILES | {"companions/vip.yaml": {"tools": ["policy"]}}, "No profile names the companion `vip`"),
    ],
)
def test_mistakes_are_named(tmp_path, files, message):
    assert any(message in finding for finding in findings(tmp_path, files))
