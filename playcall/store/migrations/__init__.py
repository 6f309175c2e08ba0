"""Schema migrations. A released one never changes."""
