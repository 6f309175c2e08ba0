"""The kinds of tool, behind one protocol."""
