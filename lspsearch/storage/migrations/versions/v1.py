"""The first tables. A released migration never changes."""

from typing import Any

from alembic import op
from sqlalchemy import JSON, BigInteger, Column, Double, Integer, LargeBinary, String, Text

revision = "1"
down_revision = None


def upgrade() -> None:
    key = String(32)
    subject = {"architecture": key, "input": Text, "classes": Integer}
    bench = dict.fromkeys(("device", "device_name", "runtime", "precision"), Text) | {"threads": Integer}
    figures = dict.fromkeys(("ratio", "ratio_iqr", "median_ms", "reference_ms"), Double) | {"passes": Integer}
    scores = dict.fromkeys(("miou", "pixel_accuracy"), Double) | dict.fromkeys(("class_iou", "confusion"), JSON)
    course = {"losses": JSON, "step_s": Double, "scoring_s": Double}
    tables: dict[str, dict[str, Any]] = {
        "networks": {"network": JSON},
        "counts": {**subject, "params": BigInteger, "gflops": Double, "receptive_field": Double},
        "timings": {**subject, **bench, **figures},
        "trainings": {"architecture": key, "protocol": key, "seed": BigInteger, "settings": JSON, **scores, **course},
        "weights": {"training": key, "study": Text, "safetensors": LargeBinary(2**31)},
        "pictures": {"png": LargeBinary(2**24)},
    }
    for name, columns in tables.items():
        others = (Column(column, kind, nullable=False) for column, kind in columns.items())
        op.create_table(f"lspsearch_{name}", Column("key", key, primary_key=True), *others)
    op.create_index("ix_lspsearch_trainings_protocol", "lspsearch_trainings", ["protocol"])
