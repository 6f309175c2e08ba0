"""What authors do with a draft of an agent."""
