"""Tools made from OpenAPI 3 files."""
