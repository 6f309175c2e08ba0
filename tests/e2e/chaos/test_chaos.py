"""A short chaos run, and proof that its checker notices what it is there to notice."""

import copy

import pytest

from benchmarks.chaos import invariants
from benchmarks.chaos.faults import KINDS
from benchmarks.chaos.guards import REMOVALS, copy_package
from benchmarks.chaos.run import Plan, run


@pytest.fixture(scope="module")
async def result():
    return await run(Plan(seed=1, turns=150, faults=5, customers=8))


def test_no_invariant_is_violated(result):
    assert result.violations == []
    assert result.figures["turns"] >= 150
    assert result.figures["faults"] == dict.fromkeys(KINDS[:5], 1)
    assert result.figures["unknown outcomes"] and result.figures["duplicate requests"]


async def test_without_the_ledger_a_payment_is_made_twice():
    result = await run(Plan(seed=1, turns=10, faults=1, customers=8, without="ledger"))
    assert any(v.invariant == "no_repeated_write" and "2 times" in v.detail for v in result.violations)


@pytest.mark.parametrize("guard", REMOVALS)
def test_each_guard_can_still_be_taken_out(guard, tmp_path):
    copy_package(tmp_path, guard)
    source = (tmp_path / "playcall" / REMOVALS[guard].file).read_text()
    assert REMOVALS[guard].guard not in source
    compile(source, guard, "exec")


def first_turn(case):
    return next(answer for answer in case.answers if answer.what == "turns")


def drop(case, kind):
    case.journal.remove(case.of(kind)[0])


def repeat(case, kind):
    entry = case.of(kind)[0]
    case.journal.insert(case.journal.index(entry), entry)


def swap_turns(case):
    one, two = (case.journal.index(entry) for entry in case.of("turn.received")[:2])
    case.journal[one], case.journal[two] = case.journal[two], case.journal[one]


def work_during_ticket(case):
    case.journal.insert(case.journal.index(case.of("ticket.opened")[0]) + 1, case.of("model.called")[0])


def payment(case):
    return next(request for request in case.requests if request.action == "pay" and request.acted)


def hear(case, **changes):
    case.answers.append(first_turn(case)._replace(**changes))


def pay(case, **changes):
    case.requests.append(payment(case)._replace(**changes))


DAMAGE = {
    "lost turn": ("each_turn_once", lambda case: drop(case, "turn.received")),
    "doubled reply": ("each_turn_once", lambda case: repeat(case, "reply.sent")),
    "swapped turns": ("order_kept", swap_turns),
    "other reply": ("duplicates_agree", lambda case: hear(case, body={"messages": []})),
    "refused duplicate": ("duplicates_agree", lambda case: hear(case, status=409)),
    "repeated write": ("no_repeated_write", pay),
    "unrecorded write": ("no_repeated_write", lambda case: pay(case, ref="other", key="other")),
    "early write": ("no_repeated_write", lambda case: pay(case, acted=False, decided=False)),
    "bot beside a person": ("one_owner", work_during_ticket),
    "lost ticket": ("one_ticket_each", lambda case: case.tickets.popitem()),
    "ticket never opened": ("one_ticket_each", lambda case: drop(case, "ticket.opened")),
    "doubled ticket": ("one_ticket_each", lambda case: repeat(case, "ticket.opened")),
    "gap": ("journal_sound", lambda case: drop(case, "model.called")),
    "no answer": ("nothing_stuck", lambda case: hear(case, status=0)),
    "failed workflow": ("nothing_stuck", lambda case: case.runs.append(("playcall/x", "FAILED"))),
    "other customer": ("nothing_leaks", lambda case: pay(case, acted=False, customer="another")),
}


@pytest.mark.parametrize("damage", DAMAGE)
def test_damaged_evidence_is_a_violation(result, damage):
    invariant, inflict = DAMAGE[damage]
    rich = (
        case
        for case in result.cases.values()
        if case.tickets
        and len(case.of("turn.received")) > 1
        and any(request.action == "pay" and request.acted for request in case.requests)
    )
    inflict(case := copy.deepcopy(next(rich)))
    assert invariant in {violation.invariant for violation in invariants.violations([case])}
