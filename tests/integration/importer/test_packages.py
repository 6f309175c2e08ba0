"""Zips, folders and what is neither; and that an import writes all or nothing."""

import json
import stat
import subprocess
import sys
import zipfile

import pytest

from playcall.core.errors import BadInput, Conflict, NotFound, SetupError, TooLarge
from playcall.dialogflow.importer import package
from playcall.dialogflow.importer.folder import import_agent
from tests.support.exports import DESK, EXPORT, HOOK, files_in, write_folder, write_zip


def test_a_zip_a_subfolder_and_files_saved_on_windows_give_the_same_agent(tmp_path):
    saved = {DESK: b"\xef\xbb\xbf" + json.dumps(EXPORT[DESK], indent=1).replace("\n", "\r\n").encode()}
    write_folder(tmp_path / "repo" / "bots" / "shop", saved | {".DS_Store": b"\0"})
    import_agent(tmp_path / "repo", tmp_path / "a")
    import_agent(write_zip(tmp_path / "e.zip", prefix="main\\"), tmp_path / "b")
    assert files_in(tmp_path / "a") == files_in(tmp_path / "b")
    assert "playbooks/front_desk/late_parcel.yaml" in files_in(tmp_path / "a")


@pytest.mark.parametrize(
    ("changes", "error", "words"),
    [
        ({"../outside.json": "{}"}, BadInput, "leads outside"),
        ({"/etc/outside.json": "{}"}, BadInput, "leads outside"),
        ({"a/" * 20 + "b.json": "{}"}, TooLarge, "16 folders"),
        ({"big.json": b" " * (package.MAX_FILE_BYTES + 1)}, TooLarge, "larger than 20 MB"),
        ({DESK: "[" * 100_000}, TooLarge, "nested more than"),
        ({DESK: '{"a":' * 50 + "1" + "}" * 50}, TooLarge, "nested more than"),
        ({DESK: '{"goal": "Hel'}, BadInput, "Front Desk.json' is not JSON.*line 1"),
        ({DESK: '{"goal": "a", "goal": "b"}'}, BadInput, "given twice"),
        ({DESK: b'{"goal": "\xe9"}'}, BadInput, "not UTF-8"),
        ({DESK: "[]"}, BadInput, "JSON object"),
        ({"agent.json": None}, BadInput, "no agent.json.*JSON package"),
        ({"agent.json": None, "exported_agent.blob": b"\n"}, BadInput, "binary blob.*JSON_PACKAGE"),
        ({"agent.json": None, "a/agent.json": "{}", "b/agent.json": "{}"}, BadInput, "2 agents"),
        ({"agent.json": '{"language": "en"}'}, BadInput, "Dialogflow ES"),
        (
            {HOOK: {"genericWebService": {"requestHeaders": {"a b": "c"}}}},
            BadInput,
            "claims.json cannot be imported",
        ),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_a_bad_export_is_refused_and_nothing_is_written(tmp_path, changes, error, words):
    with pytest.raises(error, match=words):
        import_agent(write_zip(tmp_path / "e.zip", changes), tmp_path / "new" / "agent")
    assert [path.name for path in tmp_path.iterdir()] == ["e.zip"]


def test_too_many_files_and_too_many_bytes_are_refused(tmp_path):
    with zipfile.ZipFile(tmp_path / "many.zip", "w") as archive:
        for number in range(package.MAX_FILES + 1):
            archive.writestr(str(number), b"")
    with pytest.raises(TooLarge, match="50,000 files"):
        import_agent(tmp_path / "many.zip", tmp_path / "a")
    folder = write_folder(tmp_path / "export")
    for number in range(13):
        with (folder / f"{number}.json").open("wb") as file:
            file.truncate(package.MAX_FILE_BYTES)
    with pytest.raises(TooLarge, match="256 MB"):
        import_agent(folder, tmp_path / "a")


def test_links_are_not_followed(tmp_path):
    (tmp_path / "private.json").write_text("{}")
    folder = write_folder(tmp_path / "export")
    (folder / "webhooks" / "link.json").symlink_to(tmp_path / "private.json")
    member = zipfile.ZipInfo("webhooks/link.json")
    member.external_attr = stat.S_IFLNK << 16
    with zipfile.ZipFile(write_zip(tmp_path / "e.zip"), "a") as archive:
        archive.writestr(member, "../private.json")
    for source in folder, tmp_path / "e.zip":
        with pytest.raises(BadInput, match="is a link"):
            import_agent(source, tmp_path / "a")


def test_what_is_no_package_is_named(tmp_path):
    (tmp_path / "agent.bin").write_bytes(b"\n\xd1\x02\nTprojects/p/locations/global/agents/a")
    (tmp_path / "cut.zip").write_bytes(write_zip(tmp_path / "e.zip").read_bytes()[:900])
    for name, error, words in [
        ("agent.bin", BadInput, "binary blob.*data format JSON"),
        ("cut.zip", BadInput, "cut short"),
        ("nothing", NotFound, "does not exist"),
    ]:
        with pytest.raises(error, match=words):
            import_agent(tmp_path / name, tmp_path / "a")


def test_only_a_new_or_empty_folder_is_written_to(tmp_path):
    export, folder = write_zip(tmp_path / "e.zip"), tmp_path / "agent"
    (folder / ".git").mkdir(parents=True)
    import_agent(export, folder)
    (folder / "agent.yaml").write_text("mine")
    before = files_in(folder)
    for taken in folder, export:
        with pytest.raises(Conflict, match="nothing was written"):
            import_agent(export, taken)
    with pytest.raises(SetupError, match="cannot be written"):
        import_agent(export, export / "inside")
    assert files_in(folder) == before
    assert not list(folder.glob(".importing*"))


def test_the_command_prints_the_report(tmp_path):
    command = [sys.executable, "-m", "playcall", "import", write_zip(tmp_path / "e.zip"), tmp_path / "agent"]
    done = subprocess.run(command, capture_output=True, text=True, check=True)
    assert "2 playbooks, 1 example, 2 tools, 1 flow" in done.stdout
    assert "Put documents in knowledge/faq/" in done.stdout
