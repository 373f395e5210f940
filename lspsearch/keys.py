"""Keys made from content."""

import hashlib
import json


def content_key(*parts: object) -> str:
    """A stable 64-bit name for JSON-like data."""
    return hashlib.sha256(json.dumps(parts, sort_keys=True).encode()).hexdigest()[:16]
