description: Search the shop's policies.
documents: ../knowledge
snippets: 1  # A small model mixes several up.
