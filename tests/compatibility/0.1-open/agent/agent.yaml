name: shop
start: steering
limits:
  turns_per_run: 5
  client_tool_timeout: 18250d
idle:
  close_after: 18250d
