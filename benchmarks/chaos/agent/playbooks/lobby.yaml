goal: lobby
steps: |
  - Use ${TOOL: bank} or ${PLAYBOOK: counter}.
