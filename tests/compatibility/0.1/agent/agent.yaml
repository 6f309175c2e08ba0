name: shop
start: steering
limits:
  turns_per_run: 3
parameters:
  pin:
    sensitive: true
