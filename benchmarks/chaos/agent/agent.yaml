name: chaos
start: lobby
parameters:
  customer: {type: string, trusted: true}
limits:
  turns_per_run: 5
