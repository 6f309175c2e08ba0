"""Hands a conversation to people when its workflows cannot go on."""
