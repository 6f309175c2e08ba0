"""Finds a flow's intents and entities in a customer's text."""
