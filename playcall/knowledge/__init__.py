"""Tools that search: data stores over an agent's documents, and the web."""
