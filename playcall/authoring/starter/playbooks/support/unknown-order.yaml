# yaml-language-server: $schema=../../.schemas/examples.json
actions:
  - user: Has C-77 been sent?
  - tool: {name: orders, action: find_order, input: {order_id: C-77}, output: {error: There is no order C-77}}
  - agent: I cannot find order C-77. Could you check the id?
