"""What operators, auditors and administrators do."""
