"""Playcall beside its peers. The method is in docs/reference/figures.md."""
