"""Small agent folders for tests."""

from textwrap import dedent

from playcall.authoring.folder import read_agent

OPENAPI = """\
openapi: 3.0.3
info: {title: Orders, version: "1"}
paths:
  /orders/{id}:
    get:
      operationId: getOrder
      parameters:
        - {name: id, in: path, required: true, schema: {type: string}}
        - {name: lines, in: query, schema: {type: integer}}
      responses:
        "200":
          description: The order
          content:
            application/json:
              schema:
                type: object
                required: [item, days]
                properties:
                  item: {type: string}
                  days: {type: integer}
                  zip: {type: string}
                  paid: {type: boolean}
                  details: {type: object}
    delete:
      operationId: cancelOrder
      parameters:
        - {name: id, in: path, required: true, schema: {type: string}}
      responses: {"204": {description: Cancelled}}
"""

RETURNS = """\
goal: Help the customer return an order.
steps: |
  - Ask for the order id, then look it up with ${TOOL: orders}.
  - To pay the money back, use ${PLAYBOOK: refund}.
examples:                           # or one file each
  - name: unknown order
    match: user:dented,any:getOrder
    actions:
      - user: I want to send back A-1001
      - tool: {name: orders, action: getOrder, input: {id: A-1001}, output: 404 Not found}
      - agent: I cannot find it.
"""

REFUND = """\
goal: Pay the money back.
inputs:
  order_id: string
outputs:
  amount: number
examples:
  - actions:
      - agent: Done.
    outputs: {amount: 5}
    state: OK
"""

SHOP = {
    "agent.yaml": "name: shop\nstart: returns\n",
    "playbooks/returns.yaml": RETURNS,
    "playbooks/refund.yaml": REFUND,
    "tools/orders.yaml": "openapi: ../orders.openapi.yaml\nbase_url: http://127.0.0.1:9000\n",
    "orders.openapi.yaml": OPENAPI,
}
EXAMPLE = "playbooks/returns/extra.yaml"


def read(folder, changes=()):
    """Reads the shop, which has no findings, with some files added, replaced or (None) left out."""
    for file, content in (SHOP | dict(changes)).items():
        if content is not None:
            (folder / file).parent.mkdir(parents=True, exist_ok=True)
            (folder / file).write_bytes(content if isinstance(content, bytes) else content.encode())
    return read_agent(folder)


def with_steps(text):
    """A change that adds `text` to the steps of `returns`, on line 5."""
    return {"playbooks/returns.yaml": RETURNS.replace("examples:  ", f"  - {text}\nexamples:  ")}


def with_example(text):
    return {EXAMPLE: dedent(text).lstrip("\n")}


def extra_example(report):
    assert report.errors == []
    return report.release.playbooks["returns"].examples[-1]


def assert_only(report, severity, file, line, words):
    """The report has one finding, in this place, whose message or fix has these words."""
    assert [(each.severity, each.file, each.line) for each in report.findings] == [(severity, file, line)], [
        *map(str, report.findings)
    ]
    assert words in str(report.findings[0])
    assert (report.release is None) == (severity == "error")
