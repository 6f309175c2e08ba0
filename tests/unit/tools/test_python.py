import asyncio
import sys
from textwrap import dedent

import pytest
from structlog.testing import capture_logs

from playcall.core.errors import DefinitionError
from playcall.playbooks.definitions.agent import Agent
from playcall.playbooks.release import Release, release_id
from playcall.tools.protocol import ToolError, Uncertain
from playcall.tools.toolbox import Toolbox

IMPORTS = "from playcall import CallContext, ToolError\n"


@pytest.fixture
def python(load):
    def python(code, files=None, environ=None, **settings):
        return load(
            {"python": "shop.py", **settings}, {"tools/shop.py": dedent(code), **(files or {})}, environ
        )

    return python


async def test_hints_and_docstrings_make_the_schema(python):
    tool = python(
        '''
        from __future__ import annotations
        import datetime
        from dataclasses import dataclass
        from os.path import join
        from typing import Annotated
        from pydantic import Field
        from playcall import CallContext

        @dataclass
        class Slot:
            day: datetime.date
            key: str

        def book(day: datetime.date, context: CallContext, copy: Annotated[int, Field(gt=0)] = 1) -> Slot:
            """Book a visit.

            Args:
                day: When to come,
                    at the earliest.
                copy (int): Days to add.

            Never on Sundays.
            """
            return Slot(day + datetime.timedelta(copy), context.key)

        async def look(id: str):
            """Look.

            :param id: The order.
            """

        def _private(): ...
        ''',
        actions={"look": {"read_only": True}},
    )
    assert [(a.name, a.effect) for a in tool.actions.values()] == [("book", "write"), ("look", "read")]
    assert tool.action.description == "Book a visit.\n\nNever on Sundays."
    assert tool.action.parameters == {
        "type": "object",
        "properties": {
            "day": {"type": "string", "format": "date", "description": "When to come, at the earliest."},
            "copy": {"type": "integer", "exclusiveMinimum": 0, "default": 1, "description": "Days to add."},
        },
        "required": ["day"],
        "additionalProperties": False,
    }
    assert tool.action.result["required"] == ["day", "key"]
    assert tool.actions["look"].parameters["properties"]["id"]["description"] == "The order."
    assert await tool.call({"day": "2030-01-01"}) == {"day": "2030-01-02", "key": "k-1"}
    assert await tool.call({"id": "1"}, "look") == {"status": "done"}
    with pytest.raises(ToolError, match="not made: day") as caught:
        await tool.call({"day": "soon"})
    assert type(caught.value) is ToolError


async def test_code_runs_from_the_release_not_the_folder(python):
    code = """
        import pkgutil, rates
        from lib.text import shout
        def price():
            from . import late
            return [rates.RATE, shout(), late.X, pkgutil.get_data(__name__, "prices.txt").decode()]
        """
    files = {
        "lib/text.py": "from .word import shout",
        "lib/word.py": "def shout(): return 'hi'",
        "tools/late.py": "X = 0",
    }
    files |= {"tools/prices.txt": "9", "tools/unused.py": "!"}
    old = python(code, files | {"tools/rates.py": "RATE = 1"}, data=["prices.txt"])
    new = python(code, files | {"tools/rates.py": "RATE = 2"}, data=["prices.txt"])
    assert old.files.keys() == files.keys() - {"tools/unused.py"} | {"tools/shop.py", "tools/rates.py"}
    assert (await old.call(), await new.call(), await old.call()) == tuple(
        [n, "hi", 0, "9"] for n in (1, 2, 1)
    )
    assert "rates" not in sys.modules


async def test_a_file_may_be_named_after_the_library_that_it_wraps(load):
    tool = load(
        {"python": "msgspec.py"},
        {"tools/msgspec.py": "import msgspec\ndef f(): return msgspec.json.decode('1')"},
    )
    assert await tool.call() == 1


@pytest.mark.parametrize(
    ("statement", "kind", "message"),
    [
        ("raise ToolError('Too late.')", ToolError, "Too late."),
        ("raise KeyError('hunter2-hunter2')", Uncertain, "act failed with an internal error."),
        ("raise SystemExit", Uncertain, "act failed with an internal error."),
        ("next(iter(()))", Uncertain, "act failed with an internal error."),
        ("raise TimeoutError", Uncertain, "act failed with an internal error."),
    ],
)
@pytest.mark.parametrize("prefix", ["", "async "])
async def test_only_a_tool_error_is_a_clean_refusal(python, statement, kind, message, prefix):
    tool = python(f"{IMPORTS}{prefix}def act(): {statement}", environ={"SHOP_KEY": "hunter2-hunter2"})
    with capture_logs() as logs, pytest.raises(ToolError) as caught:
        await tool.call()
    assert (type(caught.value), str(caught.value)) == (kind, message)
    assert ("tools/shop.py, line 2" in str(logs)) == (kind is Uncertain)
    assert "hunter2" not in str(logs)


@pytest.mark.parametrize(
    "code", ["def act(): threading.Event().wait(5)", "async def act(): await asyncio.Future()"]
)
async def test_a_timeout_is_uncertain(python, code):
    with pytest.raises(Uncertain, match="did not finish"):
        await python(f"import asyncio, threading\n{code}", timeout=0.02).call()


async def test_plain_functions_run_side_by_side(python):
    tool = python("import threading\nboth = threading.Barrier(2)\ndef act(): return both.wait(20)")
    assert sorted(await asyncio.gather(tool.call(), tool.call())) == [0, 1]


async def test_a_result_that_is_not_json_still_counts_as_done(python):
    assert "succeeded" in (await python("def act(): return object()").call())["_warning"]


async def test_a_customers_credential_is_masked(python):
    tool = python(IMPORTS + "async def act(context: CallContext): return [await context.secret('login')]")
    assert await tool.call(secrets={"login": "hunter2"}) == ["[secret]"]


async def test_an_unchosen_model_runs_no_write(python):
    tool = python("def act(): return 1\ndef look(): return 2", actions={"look": {"read_only": True}})
    with pytest.raises(ToolError, match="--model"):
        await tool.call(loopback_writes_only=True)
    assert await tool.call(name="look", loopback_writes_only=True) == 2


@pytest.mark.parametrize(
    ("code", "message"),
    [
        ("def act(:", "not valid Python.*line 1"),
        ("\nimport not_installed_anywhere", r"not_installed_anywhere.*tools/shop.py, line 2"),
        ("def act(x): ...", "x has no type hint"),
        ("def act(*x: int): ...", "cannot be passed by name"),
        ("def act(x: 'Nope'): ...", "Nope"),
        ("class C: ...\ndef act(x: C): ...", "cannot be written as JSON"),
        ("def act(): yield", "yields"),
        ("X = 1", "no public function"),
    ],
)
def test_faults_in_the_code_are_named(python, code, message):
    with pytest.raises(DefinitionError, match=message):
        python(code)


def test_a_linked_module_outside_the_folder_is_refused(python, folder):
    (folder.parent / "outside.py").write_text("")
    (folder / "tools/helper.py").symlink_to(folder.parent / "outside.py")
    with pytest.raises(DefinitionError, match="outside the agent folder"):
        python("import helper")


async def test_the_toolbox_loads_once_and_lets_old_releases_go(python):
    tools = [python(f"def act(): return {n}") for n in range(2)]
    first, second = (
        Release(
            id=release_id(t.files),
            agent=Agent(name="a", start="a"),
            playbooks={},
            tools={"shop": t.definition},
            files=t.files,
        )
        for t in tools
    )
    finders = list(sys.meta_path)
    toolbox = Toolbox(tools[0].resources, releases=1)
    one, same = await asyncio.gather(toolbox.runner(first, "shop"), toolbox.runner(first, "shop"))
    assert one is same
    assert await toolbox.runner(second, "shop") is not one
    assert await toolbox.runner(first, "shop") is not one
    await toolbox.aclose()
    assert sys.meta_path == finders
    assert not [name for name in sys.modules if first.id in name]


def test_spaces_at_the_ends_of_a_docstrings_lines_change_nothing(python):
    action = python(
        'def look(id: str):\n    """Look. \n \n    Args: \n        id: The order. \n    """'
    ).action
    assert (action.description, action.parameters["properties"]["id"]["description"]) == (
        "Look.",
        "The order.",
    )
