"""One module for each provider. Each is imported only when a model of that provider is opened."""
