"""Every effect: model calls, tool calls, ranking and journal flushes."""
