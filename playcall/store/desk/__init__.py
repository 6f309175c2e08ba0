"""Tickets and people."""
