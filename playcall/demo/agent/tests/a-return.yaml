description: An order is refunded once, and only after the customer has agreed.
tools:
  - name: orders
    input: {order_id: A-1001}
    output: {item: kettle, price: $39.00, status: delivered, returnable: true}
  - name: refunds
    input: {order_id: A-1001}
    output: {refund_id: R-1, order_id: A-1001, amount: $39.00}
turns:
  - user: I want to return A-1001, it is dented
    expect:
      actions:
        - playbook: returns
        - tool: orders
      reply: [kettle, $39.00]
  - user: "Yes"
    expect:
      actions:
        - playbook: refund
        - tool: refunds
      reply: $39.00
