"""Stores a study again with other timings, and the trainings that it has."""

from collections.abc import Sequence
from dataclasses import asdict, replace
from pathlib import Path

from lspsearch import gate
from lspsearch.analysis.results import load
from lspsearch.analysis.rows import Results
from lspsearch.errors import TrialFailure, UserError
from lspsearch.executors import jobs
from lspsearch.keys import content_key
from lspsearch.profiling import anchor, counts, latency
from lspsearch.profiling.costs import Bench
from lspsearch.progress import Progress
from lspsearch.reporting import artifacts
from lspsearch.storage import copying, schema, studies
from lspsearch.storage.database import Database
from lspsearch.storage.link import Link, cost_keys
from lspsearch.study import lookup, stock, timings_file
from lspsearch.study.ledger import add_costs
from lspsearch.study.stock import Item


def retime(study: str, name: str, assignments: Sequence[str], file: Path | None, progress: Progress) -> Results:
    settings, node = lookup.profile_section(assignments)
    if file and settings.model_fields_set - {"input"}:
        raise node.error("timings from a file bring their own device, so only profile.input can be set")
    with lookup.stored_study(study, assignments) as stored:
        database, items = stored.database, stock.stock(stored, settings.input)
        if name in studies.names(database):
            raise UserError(f"{database.location} already has a study named '{name}'. Give another --name.")
        if not 0 < len(name) <= 100:
            raise UserError("--name must have from 1 to 100 letters")
        if file:
            bench, links = _read(database, items, file, bool(stored.design))
            scales = {str(item.size): 1.0 for item in items.values()}
        else:
            bench = latency.bench_for(settings, node)
            links = _measure(database, items, bench, progress)
            scales = {str(size): anchor.reference_ms(bench, size) for size in {item.size for item in items.values()}}
        size = str(settings.input) if settings.input else stored.definition["profile"]["input"]
        # The old limits were for the old device and size. `best` applies new ones.
        definition = stored.definition | {"profile": asdict(bench) | {"input": size}, "limits": {}}
        remarks = [f"The trainings are those of the study '{stored.name}'. Only the costs were taken again."]
        remarks += [f"{len(items) - len(links)} networks have no timing, and are left out."] * (len(links) < len(items))
        with database.writing():
            note = artifacts.note(definition)
            copy = copying.copy(stored, name, definition, note, links, scales, remarks, str(bench))
        return load(copy)


def _measure(database: Database, items: dict[Link, Item], bench: Bench, progress: Progress) -> dict[Link, Link]:
    links = {}
    with progress.bar("Timing", len(items)) as advance:
        for link, item in items.items():
            counted, timed = cost_keys(link.architecture, item.size, item.classes, bench.key)
            links[link] = replace(link, counts=counted, timing=timed)
            if not database.get(schema.timings, timed):
                try:
                    add_costs(database, links[link], item.size, item.classes, bench, *jobs.profile(*item, bench))
                except TrialFailure as failure:
                    raise UserError(f"{stock.name(item)}: {failure}") from None
            advance(1)
    return links


def _read(database: Database, items: dict[Link, Item], file: Path, all_needed: bool) -> tuple[Bench, dict[Link, Link]]:
    names = {link: stock.name(item) for link, item in items.items()}
    bench, timings = timings_file.read(file, set(names.values()))
    if all_needed and (missing := set(names.values()) - timings.keys()):
        raise UserError(f"{file}: an ablation needs every variant's timing, and there is none of {min(missing)}")
    links = {}
    with gate.working():
        for link, item in items.items():
            if timing := timings.get(names[link]):
                # The figure is part of its key, so that a corrected file is never served the earlier one's.
                own = content_key(bench.key, asdict(timing))
                counted, timed = cost_keys(link.architecture, item.size, item.classes, own)
                links[link] = replace(link, counts=counted, timing=timed)
                add_costs(database, links[link], item.size, item.classes, bench, counts.count(*item), timing)
    return bench, links
