goal: Pay back an order, once the customer has agreed.
inputs:
  order_id: string
steps: |
  - Pay it back with ${TOOL: refunds}, then finish.
examples:
  - name: refused
    selection: always
    input_summary: "The customer said: Do it"
    inputs: {order_id: C-3150}
    actions:
      - tool: {name: refunds, input: {order_id: C-3150}, output: 409 Conflict}
    output_summary: The shop refused.
    state: FAILED
  - name: paid
    selection: always
    input_summary: "The customer said: Yes"
    inputs: {order_id: B-2207}
    actions:
      - tool:
          name: refunds
          input: {order_id: B-2207}
          output: {refund_id: R-71, order_id: B-2207, amount: $60.00}
    output_summary: Refunded $60.00.
    state: OK
