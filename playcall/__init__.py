"""Playcall: customer-support agents written as playbooks, run durably on Temporal."""
