goal: steering
steps: '- Use ${TOOL: orders}, ${TOOL: locate}, ${FLOW: survey}, ${PLAYBOOK: returns}
  or ${PLAYBOOK: careful_refund}.'
examples:
- name: greeting
  actions:
  - user: Hi
  - agent: Hello.
