"""Conversations and agents that several tests share."""

from tests.support.model import Says, call, finish

RETURN = (
    call("run_returns", summary="Wants to return A-1.", order_id="A-1"),
    call("getOrder", id="A-1"),
    "Shall I refund it?",
    call("run_refund", summary="Agreed.", order_id="A-1"),
    call("createRefund", order_id="A-1"),
    Says("Refunded.") + finish(summary="Paid.", amount=30),
    finish(summary="Returned."),
    "Anything else?",
)
LOCATE = {
    "tools/locate.yaml": {
        "description": "Where?",
        "read_only": True,
        "function": {"input": {"type": "object"}},
    },
    "playbooks/steering.yaml": {"tools": ["locate"]},
}
FLOWS = {
    "agent.yaml": {"start": "menu"},
    "intents/claim.yaml": {"phrases": ["my parcel is damaged"]},
    "flows/menu.yaml": {"routes": [{"intent": "claim", "playbook": "steering"}]},
    "playbooks/steering.yaml": {
        "steps": "- Use ${FLOW: claim} or ${PLAYBOOK: returns}.",
        "handlers": [{"trigger": "start", "say": "I am a bot."}],
    },
    "flows/claim.yaml": {
        "form": {"amount": {"entity": "sys.number", "ask": {"say": "How much, as of $sys.func.NOW()?"}}},
        "routes": [{"when": "$page.params.status = FINAL", "say": "Filed.", "end_flow": "OK"}],
    },
}


def journey(deadline="14d", after="2d"):
    returns = {"waits": {"parcel": {"deadline": deadline}}, "follow_ups": {"check_in": {"after": after}}}
    return {"playbooks/returns.yaml": returns}


async def a_return(engine, changes=None):
    await engine.deploy(changes)
    engine.model.answers(*RETURN)
    await engine.send("I want to return A-1")
    await engine.send("yes")
