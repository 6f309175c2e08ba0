"""Tickets, queues and the people who work on them."""
