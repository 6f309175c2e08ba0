goal: counter
steps: |
  - Use ${TOOL: bank} or ${PLAYBOOK: office}.
follow_ups:
  reminder: {after: 1}
