tools:
- policy
