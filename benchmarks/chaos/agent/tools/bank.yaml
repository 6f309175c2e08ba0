openapi: ../bank.openapi.yaml
base_url: {env: BANK_URL}
timeout: 4
auth:
  bearer: {env: BANK_KEY}
headers:
  X-Customer-Token: {secret: token}
bind:
  customer: customer
  conversation: $conversation
actions:
  credit: {idempotent: true}
