"""`init`, `check` and `schemas`."""

import json
import re
from importlib.metadata import version
from pathlib import Path

import pytest
import typer
import yaml
from jsonschema import Draft202012Validator
from typer.testing import CliRunner

from playcall.authoring.folder import build_release
from playcall.cli import author, main
from playcall.core.errors import Conflict, NotFound
from playcall.playbooks.prompt import example_costs
from tests.unit.authoring.folders import REFUND, read

app = typer.Typer()
for command in (author.init, author.check, author.schemas):
    app.command()(command)


def run(*arguments):
    return CliRunner().invoke(app, list(map(str, arguments)), catch_exceptions=False)


@pytest.mark.parametrize("name", ["desk", "no", "help: desk #2"])
def test_init_writes_an_agent_with_no_warnings(tmp_path, name):
    assert run("init", tmp_path / name).exit_code == 0
    assert run("check", "--strict", tmp_path / name).exit_code == 0
    assert build_release(tmp_path / name).agent.name == name


def test_every_file_of_a_new_agent_fits_the_schema_that_it_names(tmp_path):
    run("init", tmp_path)
    files = list(tmp_path.rglob("*.yaml"))
    assert len(files) == 4
    for file in files:
        schema = file.parent / re.match(r"# yaml-language-server: \$schema=(.*)", file.read_text())[1]
        Draft202012Validator(json.loads(schema.read_text())).validate(yaml.safe_load(file.read_text()))


@pytest.mark.parametrize("file", ["agent.yml", "tools/orders.py", "tools"])
def test_init_overwrites_nothing(tmp_path, file):
    (tmp_path / file).parent.mkdir(exist_ok=True)
    (tmp_path / file).write_text("mine")
    with pytest.raises(Conflict, match="nothing was written"):
        run("init", tmp_path)
    assert [path.read_text() for path in tmp_path.rglob("*") if path.is_file()] == ["mine"]


def test_schemas_accept_shorthands_and_refuse_unknown_keys(tmp_path):
    with pytest.raises(NotFound):
        run("schemas", tmp_path)
    release = read(tmp_path).release
    run("schemas", tmp_path)
    for file in (tmp_path / ".schemas").iterdir():
        Draft202012Validator.check_schema(json.loads(file.read_text()))
    validator = Draft202012Validator(json.loads((tmp_path / ".schemas/playbooks.json").read_text()))
    assert validator.is_valid(yaml.safe_load(REFUND.replace("OK", "ok").replace("Done.", "007")))
    assert not validator.is_valid(yaml.safe_load(REFUND.replace("inputs", "input")))
    assert not validator.is_valid(yaml.safe_load(REFUND.replace("string", "text")))
    assert build_release(tmp_path).id == release.id


def test_check_fails_on_errors_and_with_strict_on_warnings(tmp_path):
    read(tmp_path, {"playbooks/refund.yaml": "goal: Pay.\n"})
    assert (run("check", tmp_path).exit_code, run("check", "--strict", tmp_path).exit_code) == (0, 1)
    read(tmp_path, {"agent.yaml": "name: shop\nstart: return\u200bs\n"})
    result = run("check", tmp_path)
    assert result.exit_code == 1
    assert result.output.splitlines() == [
        f"{tmp_path}/agent.yaml:2: error: No playbook or flow is named `return\\u200bs`.",
        "    Did you mean `returns`?",
        "1 error, 0 warnings.",
    ]
    assert json.loads(run("check", "--json", tmp_path).output)["findings"][0]["file"] == "agent.yaml"


def test_check_shows_what_each_example_costs(tmp_path):
    release = read(tmp_path).release
    (cost,) = example_costs(release, "returns")
    assert re.search(rf"{cost} +\d+ +dynamic +en +unknown order", run("check", "--tokens", tmp_path).output)
    result = json.loads(run("check", "--json", tmp_path).output)
    assert (result["ok"], result["release"]) == (True, release.id)
    assert result["tokens"]["returns"]["examples"][0]["tokens"] == cost


def test_the_files_in_the_manual_make_an_agent(tmp_path):
    manual = (Path(__file__).parents[3] / "docs/guides/agents.md").read_text()
    files = dict(re.findall(r"```(?:yaml|python)\n# (\S+)\n(.*?)```", manual, re.DOTALL))
    for file, text in files.items():
        (tmp_path / file).parent.mkdir(parents=True, exist_ok=True)
        (tmp_path / file).write_text(text)
    assert run("check", "--strict", tmp_path).exit_code == 0, run("check", tmp_path).output


def test_the_version_is_printed():
    assert CliRunner().invoke(main.app, ["--version"]).output == f"playcall {version('playcall')}\n"
