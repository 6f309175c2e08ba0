"""The manual's routes exist, and its `curl` lines are answered."""

import re
import shlex
from itertools import pairwise

from tests.support.manual import PAGES, shell_lines, spans

SHORTHANDS = {"T": "/tickets/{id}", "C": "/conversations/{id}", "": ""}
OTHER_APIS = ("docs/guides/tools.md", "docs/reference/yaml.md")


def routes(page):
    for span in spans(page):
        if found := re.match(r"(GET|POST|PUT|PATCH|DELETE) (?:/v1)?(T|C|)([^?\s]*)", span):
            method, short, path = found.groups()
            yield method, f"/v1{SHORTHANDS[short]}{path}"


async def test_the_routes_are_in_the_openapi_document(engine):
    paths = (await (await engine.http()).get("/openapi.json")).json()["paths"]
    served = [f"{method.upper()} {re.sub(r'{.*?}', 'ID', path)}" for path in paths for method in paths[path]]
    named = {f"{method} {path}" for page in PAGES if page not in OTHER_APIS for method, path in routes(page)}
    assert len(named) > 40

    def exists(route):
        pattern = re.sub(r"(?<=/)({\w+}|[A-Z]+)(?=/|$)", "[^/]+", route)
        return any(re.fullmatch(pattern, each) for each in served)

    assert sorted(route for route in named if not exists(route)) == []


async def test_the_curl_lines_are_answered(engine):
    await engine.deploy()
    http = await engine.http()
    lines = [line for page in PAGES for line in shell_lines(page) if line.startswith("curl ")]
    assert len(lines) > 3
    for line in lines:
        words = shlex.split(line)
        path = re.sub(r"(?<=/conversations/)[^/]+", engine.id, re.search(r":8000(\S+)", line)[1])
        pairs = list(pairwise(words))
        headers = dict(value.split(": ") for option, value in pairs if option == "-H" and "$KEY" not in value)
        body = dict(pairs).get("-d")
        response = await http.request("POST" if body else "GET", path, content=body, headers=headers)
        assert response.is_success, (line, response.text)
