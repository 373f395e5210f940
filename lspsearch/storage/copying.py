"""Copies a study, with its trials led to other costs."""

from collections.abc import Mapping
from dataclasses import replace
from typing import Any

from lspsearch.storage import schema
from lspsearch.storage.link import Link
from lspsearch.storage.studies import StoredStudy


def copy(
    study: StoredStudy,
    name: str,
    definition: dict[str, Any],
    note: str,
    links: Mapping[Link, Link],
    reference_ms: dict[str, float],
    remarks: list[str],
    bench: str,
) -> StoredStudy:
    """Trials keep their numbers. One that has no new link is there as pruned, without costs."""
    database, new = study.database, StoredStudy.create(study.database, name, definition, note)
    environment = study.origin["environment"] | {"timed on": bench}
    new.start(remarks + study.remarks, reference_ms, study.origin | {"environment": environment})
    new.set_elapsed(study.elapsed_s)
    new.set_fields(study.fields)
    new.set_confirmation(study.finalists, len(study.fresh_seeds))
    new.set_baselines({label: (links[link], None) for label, (link, _) in study.baselines.items() if link in links})
    if design := study.design:
        new.set_design(replace(design, variants=[replace(one, link=links[one.link]) for one in design.variants]))
        new.set_failures(study.failures)
    for trial in study.trials.all():
        link = links.get(trial.link, replace(trial.link, counts="", timing=""))
        number = new.trials.begin(trial.parameters, study.trials.distributions(trial.number), trial.choices, link)
        attributes = {k: v for k, v in trial.attributes.items() if k not in ("latency_ms", "gflops")}
        counts, timing = database.get(schema.counts, link.counts), database.get(schema.timings, link.timing)
        if counts and timing and trial.state == "COMPLETE":
            attributes |= {"gflops": counts["gflops"], "latency_ms": timing["ratio"] * reference_ms[timing["input"]]}
            new.trials.update(number, "COMPLETE", attributes, [attributes[name] for name in definition["objectives"]])
        elif design or trial.state == "FAIL":
            new.trials.update(number, "FAIL" if trial.state == "FAIL" else "WAITING", attributes)
        else:
            cause = "has no new timing" if trial.state == "COMPLETE" else "was not trained in the first study"
            new.trials.update(number, "PRUNED", {"cause": cause})
    return new
