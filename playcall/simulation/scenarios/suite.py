"""Runs scenarios, each several times, and sums up the results."""

import re
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from math import comb
from xml.etree import ElementTree

from playcall.core.concurrency import each_of
from playcall.simulation.local_models import LocalModels
from playcall.simulation.scenarios.cases import Case
from playcall.simulation.scenarios.running import Attempt, ScenarioRunner

_NOT_XML = re.compile("[^\t\n\r\x20-\ud7ff\ue000-\ufffd\U00010000-\U0010ffff]")


@dataclass(frozen=True)
class CaseResult:
    case: Case
    attempts: list[Attempt]

    @property
    def passes(self) -> int:
        return sum(not each.failures for each in self.attempts)

    @property
    def failure(self) -> Attempt | None:
        return next((each for each in self.attempts if each.failures), None)


async def run_cases(
    cases: Sequence[Case],
    models: LocalModels,
    model: str | None,
    *,
    repeat: int = 1,
    at_once: int = 4,
    on_done: Callable[[], None] = lambda: None,
) -> list[CaseResult]:
    async def one(result: CaseResult) -> None:
        result.attempts.append(await ScenarioRunner(result.case, models, model).run())
        on_done()

    results = [CaseResult(case, []) for case in cases]
    await each_of([result for result in results for _ in range(repeat)], one, at_once)
    return results


def pass_all(results: Sequence[CaseResult], k: int) -> float:
    """pass^k: the chance that k runs of a scenario all pass, estimated without bias and averaged."""
    return sum(comb(result.passes, k) / comb(len(result.attempts), k) for result in results) / len(results)


def junit(name: str, results: Sequence[CaseResult]) -> bytes:
    root = ElementTree.Element("testsuites")
    suite = ElementTree.SubElement(root, "testsuite", name=_xml(name), tests=str(len(results)))
    for result in results:
        kind = "examples" if result.case.example else "scenarios"
        seconds = sum(each.seconds for each in result.attempts)
        names = {"classname": _xml(f"{name}.{kind}"), "name": _xml(result.case.name)}
        element = ElementTree.SubElement(suite, "testcase", names, time=f"{seconds:.3f}")
        if failed := result.failure:
            problem = ElementTree.SubElement(element, "error" if failed.broken else "failure")
            problem.set("message", _xml(failed.failures[0]))
            tally = f"{result.passes} of {len(result.attempts)} runs passed."
            problem.text = _xml("\n".join([tally, *failed.failures, *failed.transcript]))
    for key, tag in ("failures", "failure"), ("errors", "error"):
        suite.set(key, str(len(suite.findall(f"*/{tag}"))))
    ElementTree.indent(root)
    document: bytes = ElementTree.tostring(root, "utf-8", xml_declaration=True)
    return document


def _xml(text: str) -> str:
    return _NOT_XML.sub("\ufffd", text)
