"""What an agent is, and every decision that needs no I/O."""
