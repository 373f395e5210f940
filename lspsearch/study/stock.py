"""The distinct networks of a stored study that have a score, as they are to be timed."""

from typing import NamedTuple

from lspsearch.config.settings import Size, parse_size
from lspsearch.errors import UserError
from lspsearch.space.architecture import Architecture
from lspsearch.storage import schema
from lspsearch.storage.link import Link
from lspsearch.storage.studies import StoredStudy


class Item(NamedTuple):
    architecture: Architecture
    classes: int
    size: Size


def stock(study: StoredStudy, size: Size | None = None) -> dict[Link, Item]:
    """At this size, or at those that the study took costs at. An ablation's variants are all there."""
    if study.design:
        links = [variant.link for variant in study.design.variants]
    else:
        links = [trial.link for trial in study.trials.all() if trial.state == "COMPLETE"]
        links += [link for link, cause in study.baselines.values() if not cause]
    if not links:
        raise UserError(f"the study '{study.name}' has no trained network yet")
    records = study.database.find(schema.networks, "key", (link.architecture for link in links))
    networks = {record["key"]: Architecture.model_validate(record["network"]) for record in records}
    classes, own = len(study.definition["data"]["classes"]), study.definition["profile"]["input"]
    return {link: Item(networks[link.architecture], classes, size or parse_size(own or link.size)) for link in links}


def name(item: Item) -> str:
    """Of its file in a bundle, and of its row in a table of timings."""
    return f"{item.architecture.digest}-{item.size}"
