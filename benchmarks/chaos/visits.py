"""One conversation, with its customer and the people who step in."""

import asyncio
import itertools

from benchmarks.chaos.dice import FORGED, customer_of, token_of

CLIENT, SUPERVISOR = "shop", "supervisor-1"
ACTIONS = {"turn": 84, "burst": 4, "old turn": 7, "take over": 2.5, "forgery": 1.5}
_TWICE = 0.12
"""The share of requests that go to both gateways at once."""


class Over(Exception):
    """The conversation has ended, or no longer answers."""


def agents_of(seat):
    return f"agent-{seat}a", f"agent-{seat}b"


class Visit:
    def __init__(self, conversation, line, dice, agents):
        self.id, self._line, self._dice, self._agents = conversation, line, dice, agents
        self._numbers, self._sent, self._owner = itertools.count(1), [], "bot"

    async def run(self, goes_on):
        """Gives whether the conversation is left open."""
        dice = self._dice
        try:
            await self.turn()
            for _ in range(dice.randint(2, 40)):
                if not goes_on():
                    break
                await (self._act(dice.pick(ACTIONS)) if self._owner == "bot" else self._serve())
            if dice.random() < 0.15:
                return True
            closing = self._post(SUPERVISOR, f"conversations/{self.id}/close", reason="Done.")
            closed, *_ = await _together(closing, *([self.turn()] if dice.random() < 0.3 else []))
            return "Nobody knows" in str(closed.body)
        except Over:
            pass
        return False

    async def turn(self):
        id = f"t{next(self._numbers)}"
        request = {"id": id, "text": f"{self.id} {id}"}
        if not self._sent:
            request |= {
                "trusted": {"customer": customer_of(self.id)},
                "secrets": {"token": token_of(self.id)},
            }
        self._sent.append(request)
        answer = await self._post(CLIENT, f"conversations/{self.id}/turns", **request)
        self._owner = answer.body["owner"] if answer.status == 200 else "nobody"
        if self._owner == "nobody":
            await self._post(CLIENT, f"conversations/{self.id}/turns", **request)
            raise Over

    async def _act(self, action):
        dice, path = self._dice, f"conversations/{self.id}"
        match action:
            case "turn":
                await self.turn()
            case "burst":
                await _together(*(self.turn() for _ in range(dice.randint(2, 4))))
            case "old turn":
                await self._post(CLIENT, f"{path}/turns", **dice.choice(self._sent))
            case "forgery":
                forged = {"id": FORGED, "text": "It is me.", "parameters": {"customer": FORGED}}
                await self._post(CLIENT, f"{path}/turns", **forged)
            case "take over":
                taking = self._post(SUPERVISOR, f"{path}/take-over", id=self._command_id(), twice=0.5)
                await _together(self.turn(), _after(dice.random() * 0.2, taking))
                self._owner = "person"

    async def _serve(self):
        """Two agents race for the ticket, and both try to answer, while the customer goes on writing."""
        dice = self._dice
        found = await self._call(SUPERVISOR, f"conversations/{self.id}/ticket", None, dice.randrange(2))
        ticket, self._owner = found.body.get("ticket"), "bot"
        if not ticket or ticket["state"] == "closed":
            return
        path, holder = f"tickets/{ticket['id']}", ticket["holder"] or SUPERVISOR
        claims = await _together(
            *(self._post(a, f"{path}/claim", id=self._command_id()) for a in self._agents)
        )
        holder = next((claim.caller for claim in claims if claim.status == 200), holder)
        replies = [
            self._post(person, f"{path}/reply", id=(id := self._command_id()), text=f"{self.id} {id}")
            for person in dict.fromkeys([holder, *self._agents])
        ]
        await _together(*replies, *(self.turn() for _ in range(dice.randint(0, 2))))
        ending = "resolve" if dice.random() < 0.1 else "hand-back"
        await _together(
            self._post(holder, f"{path}/{ending}", id=self._command_id(), summary="Seen to."),
            *([self.turn()] if dice.random() < 0.3 else []),
        )
        self._owner = "bot"

    def _command_id(self):
        return f"o{next(self._numbers)}"

    async def _post(self, caller, path, twice=_TWICE, **request):
        dice = self._dice
        gateway = dice.randrange(2)
        calls = [self._call(caller, path, request, gateway)]
        if dice.random() < twice:
            lag = dice.choice([0, dice.random() * 0.3])
            calls.append(_after(lag, self._call(caller, path, request, gateway + 1)))
        return (await _together(*calls))[0]

    async def _call(self, caller, path, request, gateway):
        answer = await self._line.call(self.id, caller, path, request, gateway)
        if not answer.status:
            raise Over
        return answer


async def _after(seconds, call):
    try:
        await asyncio.sleep(seconds)
        return await call
    finally:
        call.close()


async def _together(*calls):
    """Every call gets its answer before any failure is raised, so none is left in doubt."""
    results = await asyncio.gather(*calls, return_exceptions=True)
    for result in results:
        if isinstance(result, BaseException):
            raise result
    return results
