# yaml-language-server: $schema=../.schemas/tools.json
python: orders.py
actions:
  # An action that is not marked so counts as a write, and is never sent twice.
  find_order: {read_only: true}
