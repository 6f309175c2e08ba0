"""The index by which operators find conversations."""
