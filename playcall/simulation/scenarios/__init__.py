"""Scenario tests, which run a conversation in memory on mocked tools."""
