goal: Tell the customer where an order is.
steps: |
  - If the customer gives an order id, use ${TOOL: orders} at once. If not, ask for it.
  - Say the order's status, and finish.
examples:
  - name: the id is asked for
    selection: always
    input_summary: "The customer said: Has my scarf been sent yet?"
    actions:
      - agent: What is your order id?
      - user: C-3510
      - tool: {name: orders, input: {order_id: C-3510}, output: 404 Not Found}
      - agent: I cannot find that order. Please check the order id.
      - user: It's C-3150
      - tool:
          name: orders
          input: {order_id: C-3150}
          output: {item: scarf, price: $18.00, status: delivered, returnable: true}
      - agent: "The status of your scarf is: delivered."
    state: OK
  # Two of the next four come last in the prompt, where a small model heeds them most.
  - name: not sent yet
    match: user:\d{4}
    input_summary: "The customer said: When will I get D-4480?"
    actions:
      - tool:
          name: orders
          input: {order_id: D-4480}
          output: {item: mug, price: $9.00, status: packing, returnable: false}
      - agent: "The status of your mug is: packing."
    state: OK
  - name: the id is given
    match: user:\d{4}
    input_summary: "The customer said: What is the status of B-2207?"
    actions:
      - tool:
          name: orders
          input: {order_id: B-2207}
          output: {item: blender, price: $60.00, status: shipped, returnable: false}
      - agent: "The status of your blender is: shipped."
    state: OK
  - name: only the item is named
    match: user:^\D+$
    input_summary: "The customer said: Where are my gloves?"
    actions:
      - agent: What is your order id?
  - name: nothing is named
    match: user:^\D+$
    input_summary: "The customer said: Track my delivery"
    actions:
      - agent: What is your order id?
