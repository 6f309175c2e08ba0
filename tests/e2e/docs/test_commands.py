"""Each command, option and variable that the manual gives is one that `playcall` takes."""

import re
import shlex

import pytest
import typer

from playcall.cli.main import app
from tests.support.manual import PAGES, ROOT, shell_lines, spans, text

PLAYCALL = typer.main.get_command(app)
_CALL = re.compile(r"(?:^|[|&(] ?|exec gateway )playcall ([^|&>)#]*)")
# These pages' options are those of the benchmarks.
_OURS = [page for page in PAGES if page not in ("docs/design/faults.md", "docs/reference/figures.md")]


def commands(command=PLAYCALL):
    yield command
    for inner in getattr(command, "commands", {}).values():
        yield from commands(inner)


def parse(words, *, whole, command=PLAYCALL):
    """Nothing runs. A `whole` line must also have what its command requires."""
    values, rest, _ = command.make_parser(typer.Context(command)).parse_args(list(words))
    if hasattr(command, "commands") and rest:
        return parse(rest[1:], whole=whole, command=command.commands[rest[0]])
    assert rest == []
    if whole:
        assert [each.name for each in command.params if each.required and not values.get(each.name)] == []
    return None


@pytest.mark.parametrize(
    "line", [line for page in PAGES for typed in shell_lines(page) for line in _CALL.findall(typed)]
)
def test_a_command_line_parses(line):
    parse(shlex.split(line), whole=True)


def test_the_commands_in_the_text_exist():
    lines = {span for page in PAGES for span in spans(page) if re.match(r"playcall [a-z]", span)}
    assert len(lines) > 20
    for line in lines:
        # An option is often named without its value. The next test covers options.
        parse(re.sub(r"[\[\]]| --.*", "", line).split()[1:], whole=False)


def test_the_options_in_the_text_exist():
    known = {name for command in commands() for each in command.params for name in each.opts} | {"--help"}
    ours = (span for page in _OURS for span in spans(page) if not span.startswith(("python", "docker", "ps")))
    named = {option for span in ours for option in re.findall(r"(?<![\w-])--[a-z][a-z-]*", span)}
    benchmarks = "".join(path.read_text("utf-8") for path in ROOT.glob("benchmarks/*.py"))
    assert {option for option in named - known if f'"{option}"' not in benchmarks} == {"--scale"}  # Compose's


def test_the_variables_in_the_text_exist():
    known = {each.envvar for command in commands() for each in command.params}
    files = [*ROOT.glob("playcall/**/*.py"), *ROOT.glob("tests/**/*.py")]
    known |= {name for path in files for name in re.findall(r'"(PLAYCALL_\w+)"', path.read_text("utf-8"))}
    assert {name for page in PAGES for name in re.findall(r"PLAYCALL_\w+", text(page))} - known == set()
