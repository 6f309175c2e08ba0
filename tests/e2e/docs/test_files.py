"""Each file that the manual shows passes `playcall check`, as a part of a small shop."""

import json

import pytest
import yaml

from playcall.authoring.folder import read_agent
from playcall.simulation.scenarios.cases import read_cases
from tests.support.engine import write_agent
from tests.support.manual import PAGES, SAMPLE_PAGES, blocks, files_in, loose_blocks
from tests.support.shop import AGENT

SPEC = yaml.safe_load(AGENT["orders.openapi.yaml"])
SPEC["servers"] = [{"url": "https://shop.example"}]
SPEC["components"] = {"securitySchemes": {"key": {"type": "apiKey", "in": "header", "name": "X-Key"}}}
SPEC["paths"]["/refunds"]["post"]["tags"] = ["refunds"]
SPEC["paths"]["/search"] = {
    "post": {
        "operationId": "searchOrders",
        "parameters": [{"name": "customerId", "in": "query", "schema": {"type": "string"}}],
        "responses": {"200": {"description": "The orders"}},
    }
}
TRUSTED = {name: {"trusted": True} for name in ("customer_id", "country")}
SHOP = AGENT | {
    "agent.yaml": AGENT["agent.yaml"] | {"parameters": TRUSTED},
    "orders.openapi.yaml": SPEC,
    "shop.openapi.yaml": SPEC,
    "tools/policy.yaml": {"documents": "../knowledge"},
    "knowledge/returns.md": "---\ncountry: all\nlanguage: en\n---\nReturns are free.",
    "queues/billing.yaml": {"description": "Invoices"},
    "companions/billing.yaml": {"instructions": "Be brief."},
    "tools/locate.yaml": {"function": {}},
}
NEEDED = ("name", "start", "parameters", "openapi")
"""The keys that an excerpt of a file takes from the shop's."""

# The tutorial's files belong to the starter agent, and are tested with the rest of that page.
WITH_FILES = [page for page in SAMPLE_PAGES if any(files_in(page)) and page != "docs/tutorial.md"]


def completed(path, content):
    missing = {key: value for key, value in SHOP.get(path, {}).items() if key in NEEDED}
    missing = {key: value for key, value in missing.items() if f"\n{key}:" not in f"\n{content}"}
    return f"{content}\n{yaml.safe_dump(missing)}" if missing else content


@pytest.mark.parametrize("page", WITH_FILES)
def test_a_pages_files_pass_check(page, tmp_path):
    files = [(path, completed(path, content)) for path, content in files_in(page)]
    final = dict(files)
    for earlier in [{}, *({path: content} for path, content in files if content != final[path])]:
        report = read_agent(write_agent(tmp_path, final | earlier, SHOP))
        assert report.errors == []
        assert read_cases(tmp_path, report.release)[1] == []


def test_every_yaml_block_names_its_file_and_so_is_checked():
    assert [page for page in SAMPLE_PAGES if loose_blocks(page, "yaml")] == ["docs/tutorial.md"]


def test_every_json_block_parses():
    assert all(json.loads(code) for page in PAGES for code in blocks(page, "json"))
