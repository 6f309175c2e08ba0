# Temporal's dynamic settings. Any self-hosted server needs them; playcall/cli/temporal.py gives the reasons.
history.transferProcessorMaxPollRPS:
  - value: 10000
system.enableActivityEagerExecution:
  - value: true
history.maxInFlightUpdates:
  - value: 1000
history.transferProcessorUpdateAckInterval:
  - value: 1s
