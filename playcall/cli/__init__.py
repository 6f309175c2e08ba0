"""Commands, and the embedded stack that they start."""
