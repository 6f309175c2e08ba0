"""Queues as a conversation carries them: routes, opening hours and SLAs."""
