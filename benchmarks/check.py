"""Times reading and checking an agent with many examples: `python benchmarks/check.py [EXAMPLES]`."""

import sys
import tempfile
import textwrap
import time
from pathlib import Path

from playcall.authoring.folder import read_agent
from playcall.authoring.scaffold import start_agent

EXAMPLE = """\
name: case {n}
match: user:word{n}
actions:
  - user: Where is the order that I placed on day {n}?
  - agent: What is the order id?
  - user: {n}
  - tool: {{name: orders, action: find_order, input: {{order_id: {n}}}, output: {{item: lamp, status: sent}}}}
  - agent: Your lamp is on its way. Is there anything else?
  - user: no
  - agent: Goodbye!
state: OK
"""


def seconds(examples: list[str], *, inline: bool) -> float:
    with tempfile.TemporaryDirectory() as name:
        folder = Path(name)
        start_agent(folder)
        if inline:
            with (folder / "playbooks/support.yaml").open("a") as file:
                file.writelines(f"  - {textwrap.indent(text, '    ').lstrip()}" for text in examples)
        else:
            for n, text in enumerate(examples):
                (folder / f"playbooks/support/{n}.yaml").write_text(text)
        rounds = []
        for _ in range(5):
            # Token costs are cached by release, so each round reads another one.
            with (folder / "agent.yaml").open("a") as file:
                file.write("\n")
            start = time.process_time()
            report = read_agent(folder)
            rounds.append(time.process_time() - start)
            assert not report.findings, report.findings[0]
        return min(rounds)


if __name__ == "__main__":
    texts = [EXAMPLE.format(n=n) for n in range(int(sys.argv[1]) if sys.argv[1:] else 1000)]
    print(f"{len(texts):,} examples, CPU seconds, best of 5")
    print(f"in the playbook's file: {seconds(texts, inline=True):.2f}")
    print(f"one file each:          {seconds(texts, inline=False):.2f}")
