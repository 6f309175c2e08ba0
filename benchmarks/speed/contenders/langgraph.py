"""LangChain's agent on LangGraph, with checkpoints in SQLite. It uses no server."""

from collections.abc import AsyncIterator
from contextlib import asynccontextmanager
from pathlib import Path

from langchain.agents import create_agent
from langchain_openai import ChatOpenAI
from langgraph.checkpoint.sqlite.aio import AsyncSqliteSaver

from benchmarks.speed.contenders import Entrant, shop
from benchmarks.speed.work import INSTRUCTIONS


class Threads:
    def __init__(self, saver: AsyncSqliteSaver) -> None:
        self._saver = saver
        tools = [shop.get_order, shop.refund_order]
        self._agent = create_agent(
            ChatOpenAI(model="stub"), tools, system_prompt=INSTRUCTIONS, checkpointer=saver
        )

    async def send(self, conversation: str, text: str) -> str:
        said = {"messages": [{"role": "user", "content": text}]}
        state = await self._agent.ainvoke(said, {"configurable": {"thread_id": conversation}})
        return state["messages"][-1].content

    async def history(self, conversation: str) -> int:
        size = "SELECT page_count * page_size FROM pragma_page_count, pragma_page_size"
        [(stored,)] = await self._saver.conn.execute_fetchall(size)
        return stored

    async def end(self, conversation: str) -> None:
        """A thread holds nothing between turns."""


@asynccontextmanager
async def running(address: str, folder: Path) -> AsyncIterator[Entrant]:
    async with shop.session(), AsyncSqliteSaver.from_conn_string(str(folder / "checkpoints.db")) as saver:
        yield Threads(saver)
