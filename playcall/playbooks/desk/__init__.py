"""The human stage of a conversation: tickets, queues and who holds them."""
