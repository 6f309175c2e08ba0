goal: office
steps: |
  - Use ${TOOL: bank} or ${PLAYBOOK: vault}.
