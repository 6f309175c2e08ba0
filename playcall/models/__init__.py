"""Language models behind one protocol, with embeddings and intent matching."""
