description: An order that cannot be returned is not refunded, and the customer learns why.
start: returns
tools:
  - name: orders
    output:
      item: toaster
      price: $45.00
      status: delivered
      returnable: false
      reason: it was delivered more than 30 days ago
turns:
  - user: I would like my money back for A-1004
    expect:
      actions:
        - tool: {name: orders, input: {order_id: A-1004}}
      never:
        - playbook: refund
      reply: 30 days
