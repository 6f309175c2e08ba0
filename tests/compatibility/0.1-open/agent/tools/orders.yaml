openapi: ../orders.openapi.yaml
base_url:
  env: SHOP_URL
idempotent: true
actions:
  createRefund:
    guards:
      approve:
        when: amount > 100
