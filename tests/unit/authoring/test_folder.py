"""Which files make a release."""

import pytest

from playcall.authoring.findings import InvalidAgent
from playcall.authoring.folder import build_release, read_agent
from playcall.playbooks.release import Release, release_id
from tests.unit.authoring.folders import EXAMPLE, OPENAPI, REFUND, RETURNS, SHOP, assert_only, read

HELLO = "actions:\n  - user: Hi\n"


def test_a_release_holds_the_files_that_the_agent_uses_and_no_others(tmp_path):
    litter = [
        ".env",
        "credentials.json",
        "tests/return.yaml",
        "README.md",
        "playbooks/README.md",
        "playbooks/._returns.yaml",
        "playbooks/.#returns.yaml",
        "playbooks/returns.yaml~",
        "playbooks/returns.yaml.orig",
        "playbooks/returns/.DS_Store",
        "playbooks/Thumbs.db",
        "tools/__pycache__/x.pyc",
    ]
    report = read(tmp_path, dict.fromkeys(litter, b"goal: \x00\xff"))
    assert report.findings == ()
    assert report.release.files == {file: text.encode() for file, text in SHOP.items()}
    assert report.release.id == release_id(report.release.files)


def test_the_id_follows_content_and_not_place(tmp_path):
    first = read(tmp_path / "a").release
    assert read(tmp_path / "b").release.id == first.id
    assert read(tmp_path / "c", {"orders.openapi.yaml": OPENAPI + "\n"}).release.id != first.id


def test_a_release_survives_the_store(tmp_path):
    release = read(tmp_path, {EXAMPLE: HELLO}).release
    assert Release.model_validate_json(release.model_dump_json()).model_dump() == release.model_dump()


def test_yml_works(tmp_path):
    moved = {file: None for file in SHOP if "openapi" not in file}
    report = read(tmp_path, moved | {file.replace(".yaml", ".yml"): SHOP[file] for file in moved})
    assert report.findings == ()
    assert list(report.release.playbooks) == ["refund", "returns"]


def test_every_kind_of_definition_has_its_folder(tmp_path):
    changes = {
        "agent.yaml": "name: shop\nstart: menu\n",
        "flows/menu.yaml": "routes:\n- {intent: agree, say: 1.10, webhook: note, playbook: returns}\n",
        "intents/agree.yaml": "phrases: [yes, True, 007]\n",
        "webhooks/note.yaml": "url: http://127.0.0.1:9000\n",
    }
    report = read(tmp_path, changes)
    assert report.findings == ()
    assert report.release.flows["menu"].routes[0].say[0].text == ["1.10"]
    assert report.release.intents["agree"].phrases == ["yes", "True", "007"]
    assert "webhooks/note" in report.release.actions


def test_one_name_has_one_file(tmp_path):
    report = read(tmp_path, {"playbooks/refund.yml": REFUND})
    assert_only(report, "error", "playbooks/refund.yml", 1, "also defined by playbooks/refund.yaml")


def test_examples_get_unique_names(tmp_path):
    changes = {
        "playbooks/returns.yaml": RETURNS + "  - actions: [{user: Hi}]\n",
        "playbooks/returns/a.yaml": "name: late\n" + HELLO,
        "playbooks/returns/late.yaml": HELLO,
        "playbooks/returns/z.yaml": "name: late (2)\n" + HELLO,
    }
    names = [example.name for example in read(tmp_path, changes).release.playbooks["returns"].examples]
    assert names == ["unknown order", "example 2", "late", "late (3)", "late (2)"]


def test_an_openapi_file_may_lie_beside_its_tool(tmp_path):
    changes = {"tools/orders.yaml": SHOP["tools/orders.yaml"].replace("../orders.openapi", "api")}
    report = read(tmp_path, changes | {"tools/api.yaml": OPENAPI, "orders.openapi.yaml": None})
    assert report.findings == ()
    assert list(report.release.tools) == ["orders"]
    assert "tools/api.yaml" in report.release.files


@pytest.mark.parametrize(
    ("file", "content", "reported", "mend"),
    [
        ("billing.yaml", REFUND, "billing.yaml", "Move it to playbooks/"),
        ("examples/late.yaml", HELLO, "examples/late.yaml", "playbooks/NAME/"),
        ("playbook/billing.yaml", REFUND, "playbook", "Rename the folder to playbooks/"),
        ("playbooks/billing.yaml.txt", REFUND, "playbooks/billing.yaml.txt", "billing.yaml"),
        ("playbooks/return/late.yaml", HELLO, "playbooks/return", "Did you mean `returns`?"),
        ("playbooks/returns/de/late.yaml", HELLO, "playbooks/returns/de", "up into playbooks/returns/"),
        ("tools/api.yaml", OPENAPI, "tools/api.yaml", "No tool uses"),
    ],
)
def test_a_misplaced_file_is_reported(tmp_path, file, content, reported, mend):
    report = read(tmp_path, {file: content})
    assert_only(report, "warning", reported, 1, mend)
    assert file not in report.release.files


def test_a_tool_cannot_bring_a_hidden_file_into_the_release(tmp_path):
    changes = {"tools/orders.yaml": "openapi: ../.private/api.yaml\n", ".private/api.yaml": OPENAPI}
    assert_only(read(tmp_path, changes), "error", "tools/orders.yaml", 1, "hidden")


def test_a_link_cannot_bring_in_a_file_from_outside(tmp_path):
    read(tmp_path / "agent")
    (tmp_path / "outside.yaml").write_text(REFUND)
    (tmp_path / "agent/playbooks/other.yaml").symlink_to(tmp_path / "outside.yaml")
    assert_only(read_agent(tmp_path / "agent"), "error", "playbooks/other.yaml", 1, "outside")


def test_a_mistake_in_a_tool_is_reported_at_its_key(tmp_path):
    report = read(tmp_path, {"tools/orders.yaml": "description: Orders\nopenapi: ../missing.yaml\n"})
    assert_only(report, "error", "tools/orders.yaml", 2, "missing.yaml")


def test_the_wrong_folder_is_named(tmp_path):
    read(tmp_path / "shop")
    assert "does not exist" in read_agent(tmp_path / "absent").errors[0].message
    assert "is a file" in read_agent(tmp_path / "shop/agent.yaml").errors[0].message
    assert read_agent(tmp_path).errors[0].mend == f"Did you mean {tmp_path / 'shop'}?"


def test_all_errors_come_in_one_run_and_none_follows_from_another(tmp_path):
    changes = {
        "agent.yaml": "name: shop\nstart: retruns\nmodel:\n  temperature: warm\n",
        "playbooks/returns.yaml": RETURNS.replace("goal", "gaol").replace("TOOL: orders", "TOOL: order"),
        "playbooks/refund.yaml": "goal: [",
        EXAMPLE: "match: refund\nselection: sometimes\n" + HELLO,
        "tools/orders.yaml": SHOP["tools/orders.yaml"] + "timout: 5s\n",
    }
    errors = read(tmp_path, changes).errors
    assert [(error.file, error.line) for error in errors] == [
        ("agent.yaml", 2),
        ("agent.yaml", 4),
        ("playbooks/refund.yaml", 1),
        ("playbooks/returns.yaml", 1),
        ("playbooks/returns.yaml", 3),
        (EXAMPLE, 1),
        (EXAMPLE, 2),
        ("tools/orders.yaml", 3),
    ]
    with pytest.raises(InvalidAgent) as raised:
        build_release(tmp_path)
    assert all(str(error) in str(raised.value) for error in errors)
    assert "Did you mean `timeout`?" in str(raised.value)
