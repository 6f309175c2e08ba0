description: Search the shop's policies.
documents: ../knowledge
snippets: 2
