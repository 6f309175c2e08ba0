openapi: ../orders.openapi.yaml
base_url:
  env: SHOP_URL
actions:
  createRefund:
    guards:
      confirm: Refund {order_id}?
