"""Bundles: what they hold, and that no change to one goes unnoticed."""

import json
import shutil
from base64 import b64decode
from pathlib import Path

import pytest
from cryptography.hazmat.primitives.asymmetric.ed25519 import Ed25519PrivateKey, Ed25519PublicKey
from hypothesis import assume, given, settings
from hypothesis import strategies as st

from playcall.audit import inspection
from playcall.audit.bundle import open_bundle, verify_bundle, write_bundle
from playcall.audit.signing import Signer
from playcall.core.errors import BadInput
from playcall.core.masking import HIDDEN_HASH
from playcall.store.journal import journal
from playcall.store.store import Store


@pytest.fixture(scope="module")
async def exported(recorded, tmp_path_factory):
    """The bundle, and the journal with nothing masked."""
    data = shutil.copytree(recorded, tmp_path_factory.mktemp("bundle") / "data")
    async with Store.open(data / "playcall.db", {}, migrate=True) as store:
        return await inspection.export(store, "audited", "auditor-1"), await store.read(
            journal.entries, "audited"
        )


@pytest.fixture(scope="module")
def bundle(exported):
    return exported[0]


def is_caught(data):
    try:
        return not verify_bundle(data).intact
    except BadInput:
        return True


def test_a_bundle_is_self_contained_and_records_its_own_export(bundle):
    report, record = verify_bundle(bundle), open_bundle(bundle)
    assert (report.intact, report.pinned, report.entries) == (True, False, len(record.entries))
    last = record.entries[-1].envelope
    assert (last.kind, last.actor) == ("audit.exported", "auditor-1")
    (release,) = record.releases.values()
    assert b"steering" in release.files["agent.yaml"] and "returns" in release.playbooks
    for entry in record.entries:
        if entry.envelope.kind == "model.called":
            assert set(entry.read(object)["call"]["prompt"]["blocks"][:-1]) <= record.blobs.keys()
        elif entry.envelope.kind == "tool.answered":
            assert json.loads(record.blobs[entry.read(object)["result"]["whole"]])["card"] == "⟦card 1⟧"


def test_it_holds_no_sensitive_value_nor_a_hash_to_guess_one_with(exported):
    bundle, originals = exported
    record = open_bundle(bundle)
    for content in (bundle, *record.blobs.values()):
        assert b"zq7351" not in content and b"4111 1111" not in content
    before, *after = (
        e.read(object)["call"]["prompt"]["blocks"][-1]
        for e in record.entries
        if e.envelope.kind == "model.called"
    )
    assert before != HIDDEN_HASH and set(after) == {HIDDEN_HASH}
    (result,) = (
        entry.read(object)["result"] for entry in originals if entry.envelope.kind == "tool.answered"
    )
    assert result["whole"].encode() not in bundle
    late = [entry.envelope.kind for entry in record.entries if entry.salt is None]
    assert late == ["turn.received", "model.called", "tool.answered"]
    assert verify_bundle(bundle).masked_later == 3


def test_the_signature_can_be_checked_without_playcall(bundle):
    *lines, last = bundle.splitlines(keepends=True)
    key = Ed25519PublicKey.from_public_bytes(
        b64decode(json.loads(lines[0])["signer"].removeprefix("ed25519:"))
    )
    assert key.verify(b64decode(json.loads(last)["ed25519"]), b"".join(lines)) is None


@settings(derandomize=True, max_examples=400, database=None, deadline=None)
@given(st.data())
def test_any_single_change_is_caught(bundle, data):
    lines = bundle.splitlines(keepends=True)
    line = data.draw(st.integers(0, len(lines) - 1))
    at = len(b"".join(lines[:line])) + data.draw(st.integers(0, len(lines[line]) - 1))
    byte = data.draw(st.binary(min_size=1, max_size=1) | st.sampled_from([b" ", b"\n", b"0", b"a"]))
    others, place = lines[:line] + lines[line + 1 :], data.draw(st.integers(0, len(lines)))
    changes = {
        "replace a byte": bundle[:at] + byte + bundle[at + 1 :],
        "insert a byte": bundle[:at] + byte + bundle[at:],
        "delete a byte": bundle[:at] + bundle[at + 1 :],
        "append a byte": bundle + byte,
        "cut": bundle[:at],
        "delete a line": b"".join(others),
        "move a line": b"".join([*others[:place], lines[line], *others[place:]]),
        "repeat a line": b"".join([*lines[:place], lines[line], *lines[place:]]),
    }
    changed = changes[data.draw(st.sampled_from(list(changes)))]
    assume(changed != bundle)
    assert is_caught(changed)


def test_every_flipped_bit_of_the_signatures_own_line_is_caught(bundle):
    for at in range(bundle.rindex(b"\n", 0, -1), len(bundle)):
        for bit in (1, 2, 32):
            assert is_caught(bundle[:at] + bytes([bundle[at] ^ bit]) + bundle[at + 1 :])


def test_the_first_entry_at_fault_is_named(bundle):
    lines, count = bundle.splitlines(keepends=True), verify_bundle(bundle).entries

    def found(changed):
        (fault,) = verify_bundle(b"".join(changed)).faults
        return fault.sequence, fault.change

    for number in range(1, count + 1):
        before, line, after = lines[:number], lines[number], lines[number + 1 :]
        for field in (b'"actor":"', b'"previous":"', b'"digest":"', b'"kind":"', b'"envelope":'):
            assert found([*before, line.replace(field, field + b"x", 1), *after]) == (number, "changed")
        if b'"salt"' in line:
            assert found([*before, line.replace(b'"body":{', b'"body":{"x":1,'), *after]) == (
                number,
                "changed",
            )
        assert found(before) == (number, "cut off")
        if number < count:
            assert found(before + after) == (number, "removed")
            assert found([*before, after[0], line, *after[1:]]) == (number, "reordered")


def test_only_a_pinned_key_shows_that_somebody_else_signed(bundle):
    (signer,) = verify_bundle(bundle).signers
    assert verify_bundle(bundle, [signer]).pinned
    resigned = write_bundle(open_bundle(bundle), Signer(Ed25519PrivateKey.generate()))
    assert verify_bundle(resigned).intact
    assert [fault.change for fault in verify_bundle(resigned, [signer]).faults] == ["unsigned"]


@pytest.mark.parametrize("data", [b"", b"hello", b"[" * 100_000, b"\xff\xfe{\0"])
def test_other_files_are_refused(data):
    with pytest.raises(BadInput, match="not an audit bundle"):
        open_bundle(data)


def test_a_bundle_of_the_first_format_still_opens():
    record = open_bundle(Path(__file__).with_name("format-1.audit.jsonl").read_bytes())
    assert record.entries[1].read(object)["text"] == "Pay ⟦card 1⟧"
