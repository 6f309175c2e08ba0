"""Answers a person's query."""

from msgspec.structs import replace
from temporalio import activity

from playcall.activities.companion.job_runner import JobRunner
from playcall.engine.companion import prompts
from playcall.engine.companion.citations import Citer
from playcall.engine.companion.records import AssistantAnswer
from playcall.engine.companion.setup import tools_of
from playcall.models.protocol import ModelError


async def answer(runner: JobRunner, query: AssistantAnswer) -> AssistantAnswer:
    loop, companion, attempt = runner.loop, runner.loop.companion, activity.info().attempt
    loop.tools, citer = tools_of(loop.release, companion, "reactive"), Citer(found := loop.retrieved)

    def show(text: str) -> None:
        if text:
            runner.publish("chunk", {"attempt": attempt, "offset": len(citer.text) - len(text), "text": text})

    try:
        await runner.open_model()
        await runner.search(query.query)
        prompt = prompts.answering(companion, loop.situation, loop.tools, query.query, found, loop.budget)
        await runner.converse(prompt, lambda text: show(citer.feed(text)))
    except ModelError as error:
        return replace(query, state="failed", calls=tuple(loop.uses), error=f"The model failed: {error}")
    show(citer.close())
    searches = tuple(use.arguments["query"] for use in loop.uses if loop.is_web(use))
    ended = replace(query, state="answered", calls=tuple(loop.uses), searches=searches)
    informed = found or any(use.state == "ok" and not loop.is_search(use) for use in loop.uses)
    if not loop.proposed and (not citer.text or (citer.invented and not informed)):
        return replace(ended, text=companion.fallback)
    return replace(ended, text=citer.text, sources=tuple(citer.sources), citations=tuple(citer.citations))
