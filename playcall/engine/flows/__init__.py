"""Runs flows and playbook handlers against a release."""
