import subprocess
import sys
import tomllib
import zipfile
from pathlib import Path

from packaging.requirements import Requirement
from packaging.utils import canonicalize_name

ROOT = Path(__file__).parents[3]


def test_the_wheel_holds_every_file_of_the_package(tmp_path):
    subprocess.run(
        [sys.executable, "-m", "hatchling", "build", "-t", "wheel", "-d", tmp_path], cwd=ROOT, check=True
    )
    with zipfile.ZipFile(next(tmp_path.glob("*.whl"))) as wheel:
        packed = set(wheel.namelist())
    files = (path for path in (ROOT / "playcall").rglob("*") if path.is_file() and path.suffix != ".pyc")
    assert {path.relative_to(ROOT).as_posix() for path in files} <= packed
    assert "playcall/demo/agent/playbooks/refund.yaml" in packed
    assert any(name.startswith("playcall/store/migrations/versions/") for name in packed)


def test_every_dependency_has_a_pin_that_fits():
    project = tomllib.loads((ROOT / "pyproject.toml").read_text())["project"]
    lines = (ROOT / "constraints.txt").read_text().splitlines()
    pins = dict(line.split()[0].split("==") for line in lines if not line.startswith("#"))
    extras = [each for extra in project["optional-dependencies"].values() for each in extra]
    for wanted in map(Requirement, project["dependencies"] + extras):
        pin = pins.get(canonicalize_name(wanted.name))
        assert pin and pin in wanted.specifier, f"{wanted}: run the command at the top of constraints.txt"


def test_help_imports_nothing_heavy_and_the_switches_no_temporal():
    code = "import sys, playcall.cli.main; print(*sys.modules)\n"
    code += "import playcall.gateway.admin.kill_switches; print(*sys.modules)"
    for_help, for_switches = subprocess.check_output([sys.executable, "-c", code], text=True).splitlines()
    assert not {"temporalio", "sqlalchemy", "fastapi", "pydantic", "httpx"} & set(for_help.split())
    assert "temporalio" not in for_switches.split()
