"""Runs stored conversations on another release or model. Nothing here can call a tool."""
