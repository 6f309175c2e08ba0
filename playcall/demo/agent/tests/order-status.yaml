description: The agent asks for the order id, and does not make one up.
tools:
  - name: orders
    input: {order_id: A-1003}
    output: {item: backpack, price: $72.00, status: shipped, returnable: false}
turns:
  - user: Where is my parcel?
    expect:
      playbook: order_status
      never:
        - tool: orders
      reply: order id
  - user: A-1003
    expect:
      reply: shipped
