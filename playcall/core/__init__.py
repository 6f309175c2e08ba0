"""What every other package builds on: errors, messages, journal events, expressions and masking."""
