"""The companion's work: guidance, answers, and the tool calls that a person has confirmed."""
