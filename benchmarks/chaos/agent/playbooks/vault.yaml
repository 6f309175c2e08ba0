goal: vault
steps: |
  - Use ${TOOL: bank}.
