"""The things that a model must be able to do, each tried by one function."""

from collections.abc import AsyncIterator, Awaitable, Callable, Sequence
from typing import Literal, NamedTuple

from msgspec.structs import replace

from playcall.core.model_messages import Call, ModelMessage, PromptMessage, ResultMessage, UserMessage
from playcall.core.session import Session
from playcall.core.tokens import estimate_tokens
from playcall.engine.companion import prompts
from playcall.engine.companion.setup import companion_of, profiles_of, tools_of
from playcall.engine.companion.situation import Situation
from playcall.models.protocol import BadCredentials, ModelError, ModelUnavailable, PromptTooLong, Rejected
from playcall.models.quirks import Quirk
from playcall.playbooks.functions import FINISH
from playcall.playbooks.prompt import example_messages, fixed_cost, functions, render
from playcall.simulation.doctor.examination import Examination

_HELLO = UserMessage(text="Hello")
_CODE_WORD = "marmalade"
_FILLER = "The parcel left the depot this morning and should reach your street before the evening. " * 8
_FILLER_WORDS = len(_FILLER.split())
"""Each is at least one token, to any tokenizer."""

_FOR_CALLS = "Use a model that is made for function calling, and turn that on in its server."
_FOR_WINDOW = "Give the model a larger context window, or lower `model.token_budget` in agent.yaml to fit it."
_REMEDIES = {
    BadCredentials: "Set a valid key.",
    PromptTooLong: _FOR_WINDOW,
    ModelUnavailable: "See whether the provider is up and can be reached from here, and run this again.",
    Rejected: "Change what the provider names, or use another model.",
}


class Diagnosis(NamedTuple):
    status: Literal["ok", "warning", "failed"]
    detail: str = ""
    remedy: str = ""


async def examine(
    it: Examination, *, quick: bool, on_start: Callable[[str], None]
) -> AsyncIterator[tuple[str, Diagnosis]]:
    """Stops after a failure that the later probes would only repeat."""
    probes: dict[str, Callable[[Examination], Awaitable[Diagnosis]]] = {"Prompts and functions": _prompts}
    if it.playbooks:
        probes |= {"An example with a call": _example, "A call": _call, "A call's result": _result}
        probes |= {"Streaming": _streaming} | ({} if quick else {"The whole prompt is read": _window})
    for subject, probe in probes.items():
        on_start(subject)
        try:
            yield subject, await probe(it)
        except ModelError as error:
            remedy = _REMEDIES.get(type(error), "Fix what the provider names, and run this again.")
            yield subject, Diagnosis("failed", f"With {it.asking}: {error}", remedy)
            if probe is _prompts or not isinstance(error, Rejected | PromptTooLong):
                return
    if learned := [quirk.description for quirk in Quirk if quirk in it.model.quirks]:
        yield "Adjustments", Diagnosis("ok", f"Playcall allows for a model that {'; '.join(learned)}.")


async def _prompts(it: Examination) -> Diagnosis:
    release, tried = it.release, list(it.playbooks)
    for playbook in it.playbooks:
        await it.say(playbook, _HELLO)
    session = Session(conversation="doctor", release=release.id, language=release.agent.language)
    for profile, each in profiles_of(release).items():
        companion, label = companion_of(release, profile), f"the companion {each.companion}"
        if it.runs(companion.model) and label not in tried:
            situation = Situation(session=session, profile=profile)
            tools = tools_of(release, companion, "reactive")
            prompt = prompts.answering(companion, situation, tools, "Hello?", [], it.budget(companion.model))
            await it.ask(label, prompt, own=companion.model)
            tried.append(label)
    detail = f"It takes those of {', '.join(tried)}." if tried else "This agent has none for it."
    return Diagnosis("ok", detail)


def _example_with_call(it: Examination) -> tuple[str, Sequence[PromptMessage], int] | None:
    """The playbook, the example's messages, and the position of the first that makes a call."""
    found = (
        (playbook, messages, at)
        for playbook in it.playbooks
        for messages in example_messages(it.release, playbook)
        for at, message in enumerate(messages)
        if isinstance(message, ModelMessage) and message.calls
    )
    return min(found, key=lambda each: each[2], default=None)


async def _example(it: Examination) -> Diagnosis:
    """Some chat templates leave calls out. Then a longer call makes the prompt no longer."""
    call = Call(id="e00000000", name=FINISH, arguments={"state": "OK"})
    result = ResultMessage(call_id=call.id, name=FINISH, output="finished")
    made_up = (_HELLO, ModelMessage(calls=(call,)), result)
    playbook, example, at = _example_with_call(it) or (it.playbooks[0], made_up, 1)
    message = example[at]
    assert isinstance(message, ModelMessage), "only the model makes calls"
    padded = tuple(replace(each, arguments={"note": _FILLER}) for each in message.calls)
    versions = [example, (*example[:at], replace(message, calls=padded), *example[at + 1 :])]
    plain, longer = [(await it.say(playbook, *each, _HELLO)).usage.input for each in versions]
    # A server whose count never changes shows nothing.
    if longer == plain != (await it.say(playbook, _HELLO)).usage.input:
        detail = "Its chat template leaves calls out, so it sees neither those in examples nor its own."
        return Diagnosis("failed", detail, "Give its server a chat template that shows tool calls.")
    return Diagnosis("ok", f"It takes {'a made-up one' if example is made_up else f'one of {playbook}'}.")


async def _call(it: Examination) -> Diagnosis:
    """First as an example's opening would have it, and then on an outright request."""
    tries: list[tuple[str, Sequence[PromptMessage]]] = []
    if found := _example_with_call(it):
        playbook, (heading, *rest), at = found
        assert isinstance(heading, UserMessage), "an example begins with its heading"
        note = heading.text.partition("\n")[2]
        tries.append((playbook, [*([UserMessage(text=note, note=True)] if note else []), *rest[: at - 1]]))
    first = functions(it.release, it.playbooks[0])[0].name
    request = UserMessage(text=f"This is a test. Call {first} now, with made-up arguments.")
    tries.append((it.playbooks[0], [request]))
    wrote_one = False
    for playbook, conversation in tries:
        prompt = await it.with_examples(playbook, conversation)
        answer = await it.ask(playbook, prompt)
        calls, offered = answer.message.calls, {function.name for function in prompt.functions}
        if any(call.as_text for call in calls):
            wrote_one = True
        elif calls and all(call.name in offered and isinstance(call.arguments, dict) for call in calls):
            it.called = playbook, prompt, answer.message
            return Diagnosis("ok", f"It called {calls[0].name} in {playbook}.")
    if wrote_one:
        return Diagnosis("failed", "It wrote its call as text, which is never run.", _FOR_CALLS)
    if answer.truncated:
        detail = "It ran out of tokens before it made one."
        return Diagnosis("failed", detail, "Raise `model.max_output_tokens`.")
    what = "a call that fits no function" if calls else "no call, although it was asked to"
    return Diagnosis("failed", f"It made {what}.", _FOR_CALLS)


async def _result(it: Examination) -> Diagnosis:
    if it.called is None:
        return Diagnosis("warning", "Not tried, since there was no call.")
    playbook, prompt, message = it.called
    results = [ResultMessage(call_id=c.id, name=c.name, output={"state": "OK"}) for c in message.calls]
    answer = await it.ask(playbook, replace(prompt, messages=(*prompt.messages, message, *results)))
    if answer.message.text or answer.message.calls:
        return Diagnosis("ok", "It went on from there.")
    return Diagnosis("failed", "It answered the result with nothing.", _FOR_CALLS)


async def _streaming(it: Examination) -> Diagnosis:
    playbook, pieces = it.playbooks[0], list[str]()
    asked = UserMessage(text="Tell me in four sentences what you can help with.")
    prompt = replace(render(it.release, playbook, [], [asked]), functions=())
    answer = await it.ask(playbook, prompt, on_text=pieces.append)
    if it.model.trust.has_leaked:
        detail = "It writes its reasoning into its text, so a reply is held back until the reasoning ends."
        return Diagnosis("warning", detail, "Turn on the reasoning parser of its server.")
    if len(pieces) > 1:
        return Diagnosis("ok", f"Its text came in {len(pieces)} pieces.")
    if not answer.message.text:
        return Diagnosis("warning", "It wrote no text to stream.")
    detail = "Its text came all at once."
    return Diagnosis("warning", detail, "If a proxy is in between, let it pass streams on.")


async def _window(it: Examination) -> Diagnosis:
    """Sends a conversation as long as the budget allows. The provider's count of tokens shows what was read."""
    playbook = it.playbooks[0]
    first = (UserMessage(text=f"My code word is {_CODE_WORD}."), ModelMessage(text="Noted."))
    filler = (UserMessage(text=_FILLER), ModelMessage(text="Noted."))
    last = UserMessage(text="Without calling a function, tell me my code word.")
    short = (await it.say(playbook, *first, last)).usage
    budget = it.budget(it.release.playbooks[playbook].model)
    # A tenth is left for the wire format, which the estimate does not count.
    room = budget * 9 // 10 - fixed_cost(it.release, playbook)
    if (count := room // estimate_tokens(filler)) < 1:
        detail = f"The instructions and functions of {playbook} leave no room in {budget:,} tokens."
        remedy = "Offer fewer actions, or raise `model.token_budget` and the window."
        return Diagnosis("failed", detail, remedy)
    try:
        long = await it.say(playbook, *first, *filler * count, last)
    except PromptTooLong:
        return Diagnosis("warning", f"It refuses a prompt near the budget of {budget:,} tokens.", _FOR_WINDOW)
    read, least = long.usage.input, short.input + count * _FILLER_WORDS
    counted = not long.usage.estimated and read != short.input
    if counted and read >= least:
        return Diagnosis("ok", f"It read all {read:,} tokens of a prompt near the budget of {budget:,}.")
    if _CODE_WORD in long.message.text.lower():
        return Diagnosis("ok", f"It recalled the start of a prompt near the budget of {budget:,} tokens.")
    if not counted:
        detail = "It did not recall a long prompt's start, and reports no count."
        return Diagnosis("warning", detail, _FOR_WINDOW)
    detail = f"It read {read:,} tokens of at least {least:,}. Its server silently cuts a long prompt short."
    return Diagnosis("failed", detail, _FOR_WINDOW)
