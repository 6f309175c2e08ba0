"""What other packages add is found, checked, stored and guarded as what is built in."""

import ast
import json
import sys
from contextlib import aclosing
from pathlib import Path

import pytest

from playcall import extensions
from playcall.authoring.folder import build_release, read_agent
from playcall.channels.registry import CHANNEL_KINDS, open_channel
from playcall.core.errors import SetupError
from playcall.core.model_messages import Prompt, UserMessage
from playcall.models.choice import choose_model, open_model
from playcall.models.protocol import ModelError
from playcall.playbooks.definitions.auth import FromConversation
from playcall.playbooks.definitions.tool import ExternalTool, ToolDefinition
from playcall.playbooks.release import Release
from playcall.tools.protocol import CallContext, Resources, ToolError, Uncertain
from playcall.tools.registry import TOOL_KINDS, open_runner
from tests.support.engine import write_agent
from tests.support.packages import REGISTRIES, forget_packages, guide_files, install

AGENT = {
    "agent.yaml": {"name": "desk", "start": "help"},
    "playbooks/help.yaml": {"goal": "Give credit.", "steps": "- Use ${TOOL: credits}."},
} | {path: text for path, text in guide_files().items() if path.endswith(".yaml")}


def agent(site, changes=None):
    """Caches go by a release's id, which does not cover the package's code, so each test has an id of its own."""
    own = {"agent.yaml": {"description": site.parent.name}}
    return write_agent(site.parent / "agent", own | (changes or {}), AGENT)


def errors(site, changes=None):
    report = read_agent(agent(site, changes))
    return [f"{each.file}:{each.line} {each.message} {each.mend}".strip() for each in report.errors]


def edited(path, old, new):
    assert old in AGENT[path]
    return {path: AGENT[path].replace(old, new)}


def test_built_in_names_read_no_entry_points(site):
    build_release(Path(extensions.__file__).parent / "demo/agent")
    choose_model("ollama:any", {})
    assert CHANNEL_KINDS["webhook"]
    assert not any("_entry_points" in vars(registry) for registry in REGISTRIES)


def test_every_public_name_imports_and_is_known_to_type_checkers():
    stub = ast.parse(Path(extensions.__file__).with_suffix(".pyi").read_text())
    homes = {alias.asname: node.module for node in stub.body for alias in node.names}
    assert homes == {name: getattr(extensions, name).__module__ for name in extensions.__all__}


def test_an_unknown_name_lists_the_known_ones(site):
    with pytest.raises(SetupError, match="ollama, local, acme, as in acme:v1"):
        choose_model("acmee:v1", {})
    (error,) = errors(site, {"channels/audit.yaml": "pigeon: loft"})
    assert "exactly one of these keys: webhook, logbook" in error


@pytest.mark.parametrize(
    ("code", "cause"),
    [
        ("import missing_library", "No module named 'missing_library'"),
        ("KIND = 7", "acme.tool:KIND is not a playcall.extensions.ToolKind"),
        (
            guide_files()["acme/tool.py"].replace("    sqlite: str", "    path: str"),
            "required field named `sqlite`",
        ),
        (guide_files()["acme/tool.py"].replace("    statements:", "    python:"), "its field `python`"),
    ],
    ids=["import", "type", "key", "built-in key"],
)
def test_a_package_that_does_not_load_is_reported_at_the_file_that_needs_it(site, code, cause):
    (site / "acme/tool.py").write_text(code)
    (error,) = errors(site)
    assert error.startswith(
        "tools/credits.yaml:1 The tool kind `sqlite` of the package acme cannot be loaded."
    )
    assert cause in error


def test_a_name_cannot_be_taken_twice(site):
    install(site, "rival", {"playcall.models": {"acme": "rival:A"}, "playcall.tools": {"python": "rival:B"}})
    with pytest.raises(SetupError, match="`acme` is defined by both acme and rival"):
        choose_model("acme:v1", {})
    with pytest.raises(SetupError, match="`python` is defined by both Playcall and rival"):
        TOOL_KINDS.external()
    assert TOOL_KINDS["python"].definition.__name__ == "PythonTool"


@pytest.mark.parametrize(
    ("old", "new", "finding"),
    [
        ("amount <= 50", "amont <= 50", ":7 `credit` has no argument `amont`. Did you mean `amount`?"),
        ("[order_id]", "[order]", ":8 `credit` has no argument `order`."),
        ("once_per", "onceper", ":8 `onceper` is not a known key here. Did you mean `once_per`?"),
        ("actions:\n  credit", "actions:\n  credt", ":5 The tool has no action credt."),
        ("INSERT INTO", "SELECT", ":6 `credit` is a read, and guards are for writes."),
    ],
)
def test_the_guards_of_an_outside_kind_are_checked(site, old, new, finding):
    (error,) = errors(site, edited("tools/credits.yaml", old, new))
    assert error.startswith(f"tools/credits.yaml{finding}")


def test_a_release_opens_with_its_guards_where_the_package_is_missing(site):
    built = build_release(agent(site))
    sys.path.remove(str(site))
    forget_packages()
    release = Release.from_manifest(built.manifest(), built.files)
    assert release.manifest() == built.manifest()
    assert release.action("credits", "credit").guards.once_per == ["order_id"]
    with pytest.raises(SetupError, match=r"tool kind `sqlite` is not installed here.*openapi, python"):
        open_runner("credits", release.tools["credits"], {}, Resources(environ={}, embedder=None, cache=site))
    with pytest.raises(SetupError, match=r"channel `logbook` is not installed here.*webhook"):
        open_channel(release.channels["audit"], {})


def test_a_release_lists_the_credentials_that_an_outside_tool_names():
    class CrmTool(ToolDefinition):
        crm: list[FromConversation]

    assert list(ExternalTool.of("crm", CrmTool(crm=[{"secret": "token"}])).secrets) == ["token"]


async def test_an_outside_runner_that_crashes_leaves_the_write_in_doubt(site):
    release = build_release(agent(site))
    resources = Resources(environ={}, embedder=None, cache=site)
    unknown = release.action("credits", "credit").model_copy(update={"name": "unknown"})
    async with aclosing(open_runner("credits", release.tools["credits"], {}, resources)) as runner:
        with pytest.raises(Uncertain, match="internal error"):
            await runner.call(unknown, {}, CallContext(conversation="c", key="k"))
        with pytest.raises(ToolError, match="Pass --model"):
            await runner.call(unknown, {}, CallContext(conversation="c", key="k", loopback_writes_only=True))


async def test_an_outside_model_gets_call_ids_token_counts_and_safe_errors(site):
    def prompt(text):
        return Prompt(system="Help.", messages=(UserMessage(text=text),))

    async with aclosing(await open_model(choose_model("acme:v1", {}), {})) as model:
        answer = await model.complete(prompt(f"Call find {json.dumps({'id': 1})}"), len)
        assert (model.name, answer.usage.estimated, answer.usage.cost) == ("acme:v1", True, None)
        assert answer.message.calls[0].id
        with pytest.raises(ModelError, match=r"^acme:v1 failed with JSONDecodeError\.$"):
            await model.complete(prompt("Call find {private}"), len)
