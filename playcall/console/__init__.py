"""The web console: pages for authors, human agents, supervisors and auditors."""
