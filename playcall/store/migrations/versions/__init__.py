"""One migration a file, named after its four-digit revision."""
