"""The authors' pages (playbooks, preview, tools and companion), and the calls on the draft that they share."""

from collections.abc import Iterator
from typing import Annotated, Any

from fastapi import Depends, Request, Response

from playcall.authoring.checks.references import targets
from playcall.authoring.editing import definition_from, keys_at
from playcall.console.web import Body, Caller, answer, call_router, page_router, plain, render, setup_of
from playcall.engine.companion.setup import profiles_of
from playcall.gateway.auth.permissions import Permission
from playcall.gateway.studio.examples import Examples
from playcall.gateway.studio.studio import Draft, Studio
from playcall.playbooks.definitions.example import Example
from playcall.playbooks.flows.addresses import fulfillments_in
from playcall.playbooks.prompt import example_costs, fixed_cost
from playcall.playbooks.release import Release

pages, calls = page_router(Permission.AUTHOR), call_router(Permission.AUTHOR)


async def _studio(request: Request, playcall: Caller) -> Studio:
    return playcall.studio(Studio, setup_of(request).folder)


Authoring = Annotated[Studio, Depends(_studio)]


class FileEdit(Body):
    """Has `text` or `value`."""

    path: str
    version: str | None = None
    text: str | None = None
    value: Any = None


class Deployment(Body):
    release: str


class UnfinishedExample(Body):
    playbook: str
    example: Any
    position: int | None = None


class ToolTry(Body):
    tool: str
    action: str
    arguments: dict[str, Any] = {}
    parameters: dict[str, Any] = {}
    confirm: bool = False


class NewSimulation(Body):
    profile: str
    language: str = ""
    parameters: dict[str, Any] = {}


@pages.get("/playbooks")
@pages.get("/preview")
@pages.get("/tools")
@pages.get("/companion")
async def studio_page(request: Request) -> Response:
    return render(request, "studio.html", data={"editable": setup_of(request).folder is not None})


@calls.get("/draft")
async def get_draft(studio: Authoring) -> Response:
    return answer(_shown(await studio.draft()))


@calls.post("/draft/deploy", status_code=204)
async def deploy_draft(studio: Authoring, given: Deployment) -> None:
    await studio.deploy(given.release)


@calls.get("/draft/file")
async def get_file(studio: Authoring, path: str) -> Response:
    """The file with its findings, each at its path of keys, and the draft as it now stands."""
    file, draft = await studio.file(path), await studio.draft()
    own = [finding for finding in draft.report.findings if finding.file == path]
    places = keys_at(file, [finding.line for finding in own])
    findings = [plain(finding) | {"at": at} for finding, at in zip(own, places, strict=True)]
    return answer({"file": plain(file) | {"findings": findings}, "draft": _shown(draft)})


@calls.put("/draft/file")
async def save_file(studio: Authoring, edit: FileEdit) -> Response:
    if edit.text is None:
        version = await studio.save_value(edit.path, edit.version, edit.value)
    else:
        version = await studio.save_text(edit.path, edit.version, edit.text)
    return answer({"version": version})


@calls.delete("/draft/file", status_code=204)
async def remove_file(studio: Authoring, path: str, version: str) -> None:
    await studio.remove(path, version)


@calls.post("/draft/next-actions")
async def next_actions(request: Request, playcall: Caller, given: UnfinishedExample) -> Response:
    examples = playcall.studio(Examples, setup_of(request).folder)
    example = definition_from(Example, given.example)
    return answer(await examples.carry_on(given.playbook, example, given.position))


@calls.get("/draft/tools")
async def list_tools(studio: Authoring) -> Response:
    release = (await studio.draft()).report.release
    return answer({name: release.actions.get(name, {}) for name in release.tools} if release else {})


@calls.post("/draft/trials")
async def try_tool(studio: Authoring, given: ToolTry) -> Response:
    return answer(await studio.try_tool(**dict(given)))


@calls.post("/draft/simulations")
async def simulate(studio: Authoring, given: NewSimulation) -> Response:
    return answer(await studio.simulate(given.profile, given.language, given.parameters))


def _shown(draft: Draft) -> dict[str, Any]:
    release = draft.report.release
    return {
        "paths": draft.paths,
        "findings": draft.report.findings,
        "deployed": draft.deployed,
        "release": release and _outline(release),
    }


def _outline(release: Release) -> dict[str, Any]:
    return {
        "id": release.id,
        "agent": release.agent.model_dump(
            mode="json", include={"name", "start", "language", "languages", "model"}
        ),
        "parameters": release.agent.parameters,
        "playbooks": {
            name: {
                "tokens": fixed_cost(release, name),
                "examples": [
                    {"name": example.name, "selection": example.selection, "tokens": tokens}
                    for example, tokens in zip(playbook.examples, example_costs(release, name), strict=True)
                ],
            }
            for name, playbook in release.playbooks.items()
        },
        "tools": {
            name: {action.name: action.effect for action in release.actions.get(name, {}).values()}
            for name in release.tools
        },
        "profiles": list(profiles_of(release)),
        "calls": list(dict.fromkeys(_calls(release))),
    }


def _calls(release: Release) -> Iterator[tuple[str, str]]:
    """Who calls what, each as `KIND/NAME`."""
    for name, playbook in release.playbooks.items():
        yield from ((f"playbooks/{name}", f"{kind.lower()}s/{to}") for kind, to in targets(playbook) if to)
    for name in release.flows:
        for _, step in fulfillments_in(release, name):
            yield from ((f"flows/{name}", f"{kind.lower()}s/{to}") for kind, to in targets(step) if to)
            if step.webhook:
                yield f"flows/{name}", f"webhooks/{step.webhook}"
