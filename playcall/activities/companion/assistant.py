"""Answers a person's query."""

from msgspec.structs import replace
from temporalio import activity

from playcall.activities.companion.inquiry import MAX_MODEL_CALLS, Inquiry
from playcall.engine.companion import prompts
from playcall.engine.companion.citations import Citer
from playcall.engine.companion.records import AssistantAnswer
from playcall.engine.companion.setup import tools_of
from playcall.models.protocol import ModelError


async def answer(inquiry: Inquiry, query: AssistantAnswer) -> AssistantAnswer:
    try:
        citer = await _write(inquiry, query.query)
    except ModelError as error:
        return replace(query, state="failed", calls=tuple(inquiry.uses), error=f"The model failed: {error}")
    uses = tuple(inquiry.uses)
    searches = tuple(use.arguments["query"] for use in uses if inquiry.is_web(use))
    ended = replace(query, state="answered", calls=uses, searches=searches)
    informed = inquiry.retrieved or any(use.state == "ok" and not inquiry.is_search(use) for use in uses)
    if not inquiry.proposed and (not citer.text or (citer.invented and not informed)):
        return replace(ended, text=inquiry.companion.fallback)
    return replace(ended, text=citer.text, sources=tuple(citer.sources), citations=tuple(citer.citations))


async def _write(inquiry: Inquiry, query: str) -> Citer:
    tools, citer = tools_of(inquiry.release, inquiry.companion, "reactive"), Citer(inquiry.retrieved)
    attempt = activity.info().attempt

    def show(text: str) -> None:
        if text:
            inquiry.publish(
                "chunk", {"attempt": attempt, "offset": len(citer.text) - len(text), "text": text}
            )

    await inquiry.open_model()
    await inquiry.search(tools, query)
    prompt = prompts.answering(
        inquiry.companion, inquiry.situation, tools, query, inquiry.retrieved, inquiry.budget
    )
    for left in reversed(range(MAX_MODEL_CALLS)):
        message = await inquiry.think(
            prompt if left else replace(prompt, functions=()), lambda text: show(citer.feed(text))
        )
        if not (message.calls and left):
            break
        prompt = await inquiry.follow_up(prompt, tools, message)
        if inquiry.proposed:
            break
        show(citer.feed("\n" if message.text.strip() else ""))
    show(citer.close())
    return citer
