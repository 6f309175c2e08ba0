"""Erasure, legal holds and key rotation."""
