"""The index by which operators find conversations, and the totals of the overview."""
