"""Runs tools whose code is not Playcall's: Python tools, and the kinds that other packages add."""

import asyncio
import dataclasses
import re
from collections.abc import Callable, Mapping
from typing import Any

from pydantic_core import from_json, to_json

from playcall.playbooks.release import Action
from playcall.tools.protocol import UNCHOSEN_MODEL, WARNING, CallContext, Runner, ToolError, Uncertain
from playcall.tools.secrets import Secrets

_SECRET_VARIABLE = re.compile(r"(KEY|TOKEN|SECRET|PASSWORD|CREDENTIALS?)$", re.IGNORECASE)
_SHORTEST_SECRET_VARIABLE = 8


def explain_error(error: BaseException) -> str:
    return f"{type(error).__name__}: {error}"


class SupervisedRunner:
    """Applies the action's timeout, masks secrets, and turns any result into JSON and any crash into `Uncertain`."""

    def __init__(
        self,
        runner: Runner,
        environ: Mapping[str, str],
        explain: Callable[[BaseException], str] = explain_error,
    ) -> None:
        self._runner, self._explain = runner, explain
        self._secret_values = [
            value
            for name, value in environ.items()
            if _SECRET_VARIABLE.search(name) and len(value) >= _SHORTEST_SECRET_VARIABLE
        ]

    async def call(self, action: Action, arguments: dict[str, Any], context: CallContext) -> Any:
        if action.effect == "write" and context.loopback_writes_only:
            raise ToolError(UNCHOSEN_MODEL)
        secrets = Secrets({}, context)
        for value in self._secret_values:
            secrets.remember(value)
        context = dataclasses.replace(context, secret=secrets.of_customer)
        try:
            async with asyncio.timeout(action.timeout) as timer:
                output = await self._runner.call(action, arguments, context)
        except ToolError as error:
            error.args = (secrets.scrub(str(error)),)
            raise error from None
        except (Exception, SystemExit) as error:
            if timer.expired():
                raise Uncertain(f"{action.name} did not finish within {action.timeout:g} s.") from None
            from playcall.core.logs import log

            log.error(
                "tool failed", tool=action.tool, action=action.name, cause=secrets.scrub(self._explain(error))
            )
            raise Uncertain(f"{action.name} failed with an internal error.") from None
        return secrets.scrub(_as_json(output))

    async def aclose(self) -> None:
        await self._runner.aclose()


def _as_json(output: Any) -> Any:
    """The action has run, so nothing about its result may turn the call into a failure."""
    if output is None:
        return {"status": "done"}
    try:
        return from_json(to_json(output, inf_nan_mode="null"))
    except ValueError:
        return {WARNING: f"The call succeeded, but its {type(output).__name__} cannot be written as JSON."}
