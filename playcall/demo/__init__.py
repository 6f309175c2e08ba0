"""The bundled shop agent and its API."""
