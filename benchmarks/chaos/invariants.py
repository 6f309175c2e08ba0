"""The nine invariants. Each reads one conversation's evidence, and uses none of the engine's code."""

from collections import Counter, defaultdict
from itertools import combinations, pairwise
from typing import NamedTuple

from benchmarks.chaos.dice import FORGED, customer_of, token_of

_BOTS_WORK = ("model.called", "tool.called", "invocation.started")


class Violation(NamedTuple):
    invariant: str
    conversation: str
    detail: str


def _turns(case, status=None):
    """The answers to each turn's id."""
    found = defaultdict(list)
    for answer in case.answers:
        if answer.what == "turns" and answer.status and status in (None, answer.status):
            found[answer.request["id"]].append(answer)
    return found


def _texts(reply):
    return [message.get("text", "") for message in reply.get("messages", [])]


def each_turn_once(case):
    received = Counter(entry.body["id"] for entry in case.of("turn.received", "command.received"))
    replied = Counter(entry.body["id"] for entry in case.of("reply.sent"))
    answered = _turns(case, 200)
    for id in {*received, *answered}:
        if (received[id], replied[id]) != (1, 1):
            yield f"{id} was taken in {received[id]} times and answered {replied[id]} times."
    for id in received.keys() & _turns(case).keys() - answered.keys():
        yield f"{id} was refused, yet it was taken in."
    recorded = {entry.body["id"]: _texts(entry.body) for entry in case.of("reply.sent")}
    for id, answers in answered.items():
        if id in recorded and _texts(answers[0].body) != recorded[id]:
            yield f"The customer got {_texts(answers[0].body)} for {id}, and the journal has {recorded[id]}."
    said = Counter(text for entry in case.of("reply.sent") for text in _texts(entry.body))
    for answer in case.answers:
        if answer.what == "reply" and answer.status:
            count = said[answer.request["text"]]
            if count != (answer.status == 200):
                yield f"A person's reply got status {answer.status} and was sent {count} times."


def order_kept(case):
    """A turn that was answered before another was first sent comes first, and no two turns interleave."""
    answered = _turns(case, 200)
    taken = [id for entry in case.of("turn.received") if (id := entry.body["id"]) in answered]
    for earlier, later in combinations(taken, 2):
        if min(a.ended for a in answered[later]) < min(a.began for a in answered[earlier]):
            yield f"{later} was answered before {earlier} was sent, yet comes after it."
    steps = [entry for entry in case.of("turn.received", "reply.sent") if entry.body["id"] in answered]
    for first, second in pairwise(steps):
        if first.kind == "turn.received" and second.body["id"] != first.body["id"]:
            yield f"{second.body['id']} came in the middle of {first.body['id']}."


def duplicates_agree(case):
    for id, (first, *others) in _turns(case).items():
        for other in others:
            if id != FORGED and (other.status, first.status == 200 and other.body) != (
                first.status,
                first.status == 200 and first.body,
            ):
                yield f"{id} got {first.status} {first.body}, and then {other.status} {other.body}."


def no_repeated_write(case):
    calls = {e.body["key"]: e.body["use"] for e in case.of("tool.called") if e.body["use"].get("write")}
    results = {e.body["key"]: e.body["result"].get("status", "ok") for e in case.of("tool.answered")}
    writes = [request for request in case.requests if request.action != "balance"]
    for ref, count in Counter(request.ref for request in writes if request.acted).items():
        if count > 1:
            yield f"The bank made the write {ref} {count} times."
    for request in writes:
        if calls.get(request.key, {}).get("arguments", {}).get("ref") != request.ref:
            yield f"The bank got the write {request.ref}, which the journal lacks."
        elif request.decided is False:
            yield f"The bank got the write {request.ref} before the journal had the decision."
    made = {request.key for request in writes if request.acted}
    for key, use in calls.items():
        status = results.get(key, "withheld")
        if status != "unknown" and (status == "ok") != (key in made):
            did = "made" if key in made else "did not make"
            yield f"The journal has `{status}` for {use['arguments']['ref']}, which the bank {did}."


def one_owner(case):
    ticket, holder, taking_over = None, "", False
    for before, entry in pairwise(entry for entry in case.journal if entry.event):
        kind, body, at = entry.kind, entry.body, f"Entry {entry.sequence}"
        voices = {m.get("by", "bot") for m in body.get("messages", [])} if kind == "reply.sent" else set()
        handing_over = before.kind == "ticket.opened"  # That reply has what the bot said before it escalated.
        if ticket and (kind in _BOTS_WORK or ("bot" in voices and not handing_over)):
            yield f"{at}: the bot acted while people had the conversation."
        if (kind == "ticket.replied" or "person" in voices) and entry.actor != holder:
            yield f"{at}: {entry.actor} spoke while {holder or 'nobody'} held the ticket."
        if kind == "command.received":
            taking_over = body["name"] == "take_over"
        if kind == "ticket.opened" and ticket:
            yield f"{at}: a ticket was opened beside {ticket}."
        if kind == "ticket.claimed" and holder not in ("", entry.actor) and not taking_over:
            yield f"{at}: {entry.actor} claimed a ticket that {holder} held."
        if kind == "ticket.closed":
            ticket, holder = None, ""
        elif kind.startswith("ticket."):
            ticket, holder = body["ticket"]["id"], body["ticket"].get("holder", "")


def one_ticket_each(case):
    owed, states = None, {}
    for before, entry in pairwise(entry for entry in case.journal if entry.event):
        kind, body = entry.kind, entry.body
        if owed and kind in (*_BOTS_WORK, "turn.received", "reply.sent"):
            yield f"Entry {owed} called for a person, and no ticket was opened."
            owed = None
        if kind == "ticket.opened":
            if before.kind != "conversation.escalated" and body["ticket"]["cause"] != "takeover":
                yield f"{body['ticket']['id']} was opened with no escalation."
            owed = None
        elif (
            kind == "conversation.escalated"
            or (kind == "tool.answered" and body["result"].get("status") == "unknown")
            or (kind == "invocation.ended" and body["outcome"]["state"] in ("ESCALATED", "FAILED"))
        ):
            owed = entry.sequence
    if owed:
        yield f"Entry {owed} called for a person, and no ticket was opened."
    for entry in case.journal:
        if entry.kind.startswith("ticket."):
            states[entry.body["ticket"]["id"]] = entry.body["ticket"].get("state", "waiting")
    if states != case.tickets or len(states) != len(case.of("ticket.opened")):
        yield f"The desk has the tickets {case.tickets}, and the journal {states}."


def journal_sound(case):
    sequences = [entry.sequence for entry in case.journal]
    events = [entry.event for entry in case.journal if entry.event]
    if any(numbers != list(range(1, len(numbers) + 1)) for numbers in (sequences, events)):
        yield "The journal has a gap."
    yield from case.audit


def _has_write_in_doubt(case):
    """Such a conversation is rightly not closed while its ticket waits."""
    return any(entry.body["brief"].get("unknown") for entry in case.of("ticket.opened"))


def nothing_stuck(case):
    ended = case.of("conversation.ended")
    for answer in case.answers:
        name = f"{answer.what} {answer.request.get('id', '')}"
        if not answer.status:
            yield f"{name} got no answer in {answer.ended - answer.began:.0f} s."
        elif answer.status not in (200, 403, 409) or (
            answer.status != 200
            and answer.what in ("turns", "take-over", "close")
            and answer.request.get("id") != FORGED
            and not ended
            and not (answer.what == "close" and _has_write_in_doubt(case))
        ):
            yield f"{name} got {answer.status} {answer.body}."
    for entry in case.journal:
        if entry.kind == "conversation.lost" or (entry in ended and not entry.event):
            yield f"It was abandoned: {entry.body}"
        if entry.kind == "engine.failed" and not entry.body["reason"].startswith("The model failed"):
            yield f"The engine gave up: {entry.body['reason']}"
    for workflow, status in case.runs:
        if status not in ("RUNNING", "COMPLETED", "CONTINUED_AS_NEW"):
            yield f"{workflow} ended as {status}."
    yield from (f"{workflow} is open in the journal, and does not run." for workflow in case.missing)
    yield from (f"{workflow} is an orphan." for workflow in case.orphans)
    yield from case.broken_tasks


def nothing_leaks(case):
    yield from case.leaks
    for request in case.requests:
        if (request.customer, request.token) != (customer_of(case.id), token_of(case.id)):
            yield f"The bank got {request.ref} for {request.customer}, or with another's token."
    for entry in case.of("reply.sent"):
        if (customer := entry.body.get("parameters", {}).get("customer")) != customer_of(case.id):
            yield f"Entry {entry.sequence}: the trusted parameter has become {customer}."


INVARIANTS = (
    each_turn_once,
    order_kept,
    duplicates_agree,
    no_repeated_write,
    one_owner,
    one_ticket_each,
    journal_sound,
    nothing_stuck,
    nothing_leaks,
)


def violations(cases):
    return [
        Violation(invariant.__name__, case.id, detail)
        for case in cases
        for invariant in INVARIANTS
        for detail in dict.fromkeys(invariant(case))
    ]
