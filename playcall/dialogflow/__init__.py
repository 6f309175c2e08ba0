"""Google's protocols, and the importer."""
