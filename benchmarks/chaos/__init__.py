"""Runs a deployment through crashes and bad answers, and checks what it did. See docs/design/faults.md."""
