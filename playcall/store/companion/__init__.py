"""The companion's jobs and answers."""
