goal: steering
steps: '- Use ${TOOL: orders}, ${TOOL: locate}, ${FLOW: survey} or ${PLAYBOOK: returns}.'
examples:
- name: greeting
  actions:
  - user: Hi
  - agent: Hello.
