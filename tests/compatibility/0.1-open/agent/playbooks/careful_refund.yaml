goal: careful refund
steps: '- Use ${TOOL: guarded_orders}.'
inputs:
  order_id: string
