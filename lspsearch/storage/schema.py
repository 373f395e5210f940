"""Our tables. They hold measurements keyed by content, and know nothing of which study asked for them."""

from typing import Any

from sqlalchemy import JSON, BigInteger, Column, Double, Integer, LargeBinary, MetaData, String, Table, Text

from lspsearch.keys import content_key

VERSION = "1"
"""The last revision in migrations/versions, which are what makes these tables."""
VERSION_TABLE = "lspsearch_version"

metadata = MetaData()


def _table(name: str, **columns: Any) -> Table:
    fields = (Column(key, kind, nullable=False, index=key == "protocol") for key, kind in columns.items())
    return Table(f"lspsearch_{name}", metadata, Column("key", String(32), primary_key=True), *fields)


_KEY = String(32)

networks = _table("networks", network=JSON)
counts = _table(
    "counts",
    architecture=_KEY,
    input=Text,
    classes=Integer,
    params=BigInteger,
    gflops=Double,
    receptive_field=Double,
)
timings = _table(
    "timings",
    architecture=_KEY,
    input=Text,
    classes=Integer,
    device=Text,
    device_name=Text,
    runtime=Text,
    precision=Text,
    threads=Integer,
    ratio=Double,
    ratio_iqr=Double,
    median_ms=Double,
    reference_ms=Double,
    passes=Integer,
)
trainings = _table(
    "trainings",
    architecture=_KEY,
    protocol=_KEY,  # the same for trainings that differ in their seed alone
    seed=BigInteger,
    settings=JSON,
    miou=Double,
    pixel_accuracy=Double,
    class_iou=JSON,
    confusion=JSON,
    losses=JSON,
    step_s=Double,
    scoring_s=Double,
)
weights = _table("weights", training=_KEY, study=Text, safetensors=LargeBinary(2**31))
pictures = _table("pictures", png=LargeBinary(2**24))  # a training's predictions are under its own key


def sample_keys(fingerprint: str, size: str) -> tuple[str, str]:
    """Of the pictures of a dataset's sample images, and of their labels."""
    return content_key("images", fingerprint, size), content_key("truth", fingerprint, size)
