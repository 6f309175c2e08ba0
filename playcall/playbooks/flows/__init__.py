"""What the flow interpreter works with: routes in scope, session parameters, its records, and webhooks."""
