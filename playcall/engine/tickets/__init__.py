"""A ticket's life, and what the bot and a person tell each other when a conversation changes hands."""
