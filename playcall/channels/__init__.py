"""Channels deliver a conversation's outgoing messages, behind one protocol."""
