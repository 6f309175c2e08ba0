"""What keeps a tool's write from being sent twice, or against its guards."""
