"""Playcall beside its peers. The method is in docs/speed.md."""
