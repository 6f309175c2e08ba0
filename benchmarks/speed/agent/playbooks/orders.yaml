goal: Help the customer with their orders.
steps: |
  - Look an order up or refund it with ${TOOL: shop}, then say how it stands.
