goal: Help the customer with a purchase.
steps: |
  - For an order, use ${PLAYBOOK: orders}.
