"""Relevance of texts to a query, for examples, knowledge passages and intents alike."""
