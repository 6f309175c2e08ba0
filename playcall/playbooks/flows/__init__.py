"""What is in scope on a flow's page, where a flow stands, and its webhooks."""
