"""Keys made from content, and what differs where two of them do."""

import hashlib
import json
from collections.abc import Iterator
from typing import Any


def content_key(*parts: object) -> str:
    """A stable 64-bit name for JSON-like data."""
    return hashlib.sha256(json.dumps(parts, sort_keys=True).encode()).hexdigest()[:16]


def differences(stored: Any, new: Any, key: str = "") -> Iterator[str]:
    if isinstance(stored, list) and isinstance(new, list) and len(stored) == len(new) and key.startswith("space.net"):
        stored, new = dict(enumerate(stored)), dict(enumerate(new))
    if isinstance(stored, dict) and isinstance(new, dict):
        for name in stored | new:
            yield from differences(stored.get(name), new.get(name), f"{key}.{name}" if key else name)
    elif stored != new:
        was, now = ("not set" if value is None else json.dumps(value)[:100] for value in (stored, new))
        yield f"{key}: was {was}, now {now}"
