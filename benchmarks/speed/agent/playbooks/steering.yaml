goal: Find out what the customer wants.
steps: |
  - For anything that they bought, use ${PLAYBOOK: purchases}.
