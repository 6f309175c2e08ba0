"""What an agent is: its definitions, guards, prompts and releases."""
