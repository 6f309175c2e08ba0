openapi: ../shop.openapi.yaml
base_url: {env: STUB_URL}
