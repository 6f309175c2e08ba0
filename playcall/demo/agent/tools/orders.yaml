openapi: ../shop.openapi.yaml
base_url: {env: DEMO_SHOP_URL}
operations: [getOrder]
