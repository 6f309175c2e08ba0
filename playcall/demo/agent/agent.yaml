# The playbooks are short, and lean on their examples, so that a small local model can follow them.
# No order id in an example exists in the shop: a model that copies one cannot refund the wrong order.
name: shop
description: Order status and returns for a small shop.
start: steering
model:
  temperature: 0
  max_output_tokens: 256
  dynamic_examples: 2
