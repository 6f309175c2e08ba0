"""The schema of Playcall 0.1.0, where migrations begin. A new database is made from `tables.py` instead."""

revision = "0010"
down_revision = None
