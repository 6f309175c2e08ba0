"""Runs stored conversations through the state machine again. Nothing here can call a tool."""
