goal: refund
steps: '- Use ${TOOL: orders}.'
inputs:
  order_id: string
outputs: {}
