"""The manual's links lead somewhere, and its examples work."""

import re
from pathlib import Path

import pytest
import yaml

from playcall.authoring.folder import read_agent
from tests.support.engine import write_agent
from tests.support.shop import AGENT

ROOT = Path(__file__).parents[2]
PAGES = [ROOT / "README.md", *sorted(ROOT.glob("docs/*.md"))]
FENCED = re.compile(r"^```(\w*)\n(.*?)^```", re.MULTILINE | re.DOTALL)


def blocks(page, language):
    return [code for kind, code in FENCED.findall((ROOT / page).read_text("utf-8")) if kind == language]


def files_in(page):
    """The blocks whose first line names a file."""
    found = (
        re.match(r"# (\S+\.(?:yaml|py))\n", code)
        for kind in ("yaml", "python")
        for code in blocks(page, kind)
    )
    return {match[1]: match.string for match in found if match}


def anchors(page):
    headings = re.findall(r"^#+ (.*)", FENCED.sub("", page.read_text("utf-8")), re.MULTILINE)
    return {re.sub(r"[^\w\- ]", "", heading.lower()).replace(" ", "-") for heading in headings}


def links(page):
    prose = re.sub(r"`[^`\n]*`", "", FENCED.sub("", page.read_text("utf-8")))
    return [link for link in re.findall(r"\]\(([^)\s]+)\)", prose) if "://" not in link]


def test_links_lead_to_pages_and_headings_that_exist():
    broken = []
    for page in PAGES:
        for link in links(page):
            path, _, anchor = link.partition("#")
            target = page.parent / path if path else page
            if not target.exists() or (anchor and anchor not in anchors(target)):
                broken.append(f"{page.name}: {link}")
    assert broken == []


def test_the_readme_lists_every_page():
    assert {f"docs/{page.name}" for page in PAGES[1:]} <= set(links(PAGES[0]))


def test_every_yaml_and_python_block_parses():
    for page in PAGES:
        for code in blocks(page, "yaml"):
            assert list(yaml.compose_all(code, yaml.CSafeLoader)), page
        for code in blocks(page, "python"):
            assert compile(code, page.name, "exec", flags=0x2000)  # Allows `await` at the top level.


@pytest.mark.parametrize("page", ["README.md", "docs/journeys.md", "docs/guards.md"])
def test_a_pages_files_pass_check_in_the_small_shop(page, tmp_path):
    files = {path: text for path, text in files_in(page).items() if path != "agent.yaml"}
    files["shop.openapi.yaml"] = AGENT["orders.openapi.yaml"]
    if "tools/refunds.yaml" in files:
        files["tools/refunds.yaml"] += "base_url: {env: SHOP_URL}\n"
    assert len(files) > 1
    assert read_agent(write_agent(tmp_path, files)).errors == []


async def test_the_python_clients_example_runs(engine, temporal_address, capsys):
    await engine.deploy(worker=False)
    await engine.start_worker(task_queue="playcall")
    (code,) = blocks("docs/api.md", "python")
    names = {}
    exec(code.replace('"c1"', repr(engine.id)), names)
    await names["main"](temporal_address, str(engine.database), engine.folder / "agent")
    assert "PENDING ['You said: Hello']" in capsys.readouterr().out
