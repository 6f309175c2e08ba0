"""Tries a model on an agent's real prompts and functions. No tool is run, and no conversation is stored."""
