"""Scenario tests, which run the state machine in memory on mocked tools, and saving conversations as such."""
