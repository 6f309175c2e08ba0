"""The companion's decisions: what it is shown, what it may do, and what its answers cite."""
