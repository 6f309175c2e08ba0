"""People, and conversations that have come to them."""

from playcall.gateway.auth.permissions import Principal, Role
from tests.support.model import call, finish

TO_REFUND = (
    call("run_returns", summary="Wants to return A-1.", order_id="A-1"),
    call("run_refund", summary="A-1 can be returned.", order_id="A-1"),
)
ESCALATE = finish("ESCALATED", "Wants a person.")


def person(engine, name, *queues, skills=(), role=Role.AGENT):
    principal = Principal(
        name=name, roles=frozenset({role}), queues=frozenset(queues), skills=frozenset(skills)
    )
    return engine.playcall.acting_as(principal).desk


def supervisor(engine):
    return person(engine, "supervisor1", role=Role.SUPERVISOR)


async def escalated(engine, conversation=None, **options):
    """Gives the ticket's id."""
    engine.model.script = lambda asked: ESCALATE
    await engine.playcall.send(conversation or engine.id, "a person, please", **options)
    return (await engine.playcall.desk.ticket_of(conversation or engine.id)).id


async def held(engine, name="agent1"):
    """Gives the person's desk, and the id of the ticket that they hold."""
    desk = person(engine, name)
    await escalated(engine)
    return desk, (await desk.take_next()).id
