"""The in-memory runner, and what uses it: replay against an edit, scenario tests and `doctor`."""
