"""Guidance and answers for the person who has a conversation."""
