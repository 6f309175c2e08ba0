goal: returns
steps: '- Use ${TOOL: orders}, then ${PLAYBOOK: refund}.'
inputs:
  order_id:
    type: string
    required: false
waits:
  parcel:
    deadline: 18250d
follow_ups:
  check_in:
    after: 18250d
  reminder:
    after: 30
