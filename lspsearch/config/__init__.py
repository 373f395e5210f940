"""YAML that remembers where each value came from, and the typed settings read from it."""
