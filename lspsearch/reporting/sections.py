"""What a study's report holds, in order."""

from collections import Counter
from collections.abc import Iterator
from functools import partial

from lspsearch import figures
from lspsearch.analysis.rows import Results
from lspsearch.config.files import dump
from lspsearch.reporting import ablation_sections, search_sections, tables, text
from lspsearch.reporting.document import Document, Listing, Plot, Section, sheets, split

_STATES = {"PRUNED": "rejected", "FAIL": "failed", "RUNNING": "running", "WAITING": "waiting"}


def document(results: Results) -> Document:
    own = ablation_sections.of(results, results.ablation) if results.ablation else search_sections.of(results)
    study = results.origin["study"] | {"name": results.name}
    study_file = "# Name the data with --set data.path=FOLDER\n" * (study["data"].get("format") != "synthetic") + dump(
        study
    )
    sections = [*own, *_trained(results), *_trials(results), _repeating(results, study_file)]
    caption = "Validation images, their labels, and the predictions of each network on its first seed"
    private = Plot("predictions", caption, partial(figures.predictions, results)) if results.featured(1) else None
    return Document(results.name, subtitle(results), sections, private, study_file)


def subtitle(results: Results) -> str:
    data, states = results.definition["data"], Counter(row.state for row in results.trials)
    counts = [
        f"{states['COMPLETE']:,} complete",
        *(f"{states[s]:,} {word}" for s, word in _STATES.items() if states[s]),
    ]
    return (
        f"{'An ablation' if results.ablation else 'A search'} of {text.duration(results.elapsed_s)}: "
        f"{', '.join(counts)}. The data has {data['images']['train']:,} training and {data['images']['val']:,} "
        f"validation images, and {len(data['classes'])} classes."
    )


def _trained(results: Results) -> Iterator[Section]:
    if rows := results.featured(12):
        absent = ", ".join(results.unscored_classes)
        said = [f"The validation labels hold no {absent}, so mIoU leaves them out."] if absent else []
        parts = split(results.scored_classes, 50)
        plots = sheets("class-iou", "IoU of each class", parts, lambda *own: figures.class_iou(results, classes=own))
        curves = Plot("learning-curves", "Learning curves", partial(figures.learning_curves, results))
        yield Section("Classes and learning", said, [*plots, curves], [Listing("class-iou", tables.classes(rows))])
    if fields := results.fields:
        caption = f"The input pixels that the middle of each stage depends on, at {fields[0].input}"
        plot = Plot("erf", caption, partial(figures.receptive_fields, fields))
        yield Section("Effective receptive fields", (), [plot], [Listing("erf", tables.receptive_fields(fields))])


def _trials(results: Results) -> Iterator[Section]:
    rows, remarks = results.trials + results.baselines, results.ablation.design.remarks if results.ablation else []
    causes = tables.causes([row for row in rows if row.cause])
    said = [] if causes.rows or remarks else ["None failed, and none was rejected."]
    if results.definition["limits"].keys() - {"latency_ms"}:
        said.append("A network over a limit on parameters or GFLOPs never becomes a trial, so it is not listed.")
    yield Section("Failed, rejected or left out", said, (), [Listing("failures", causes)], remarks)
    if rows and not results.ablation:
        yield Section("All trials", (), (), [Listing("trials", tables.trials(rows), [row.key for row in rows])])


def _repeating(results: Results, study_file: str) -> Section:
    definition = results.definition
    seeds = sorted({seed for row in results.trials + results.baselines for seed in row.miou_by_seed})
    facts = {"data fingerprint": definition["data"]["fingerprint"], "seeds": ", ".join(map(str, seeds)) or "none"}
    table = tables.Table(["what", "value"], [list(fact) for fact in (facts | results.origin["environment"]).items()])
    resolved = {key: value for key, value in definition.items() if key != "space"}
    code = {"The study file": study_file, "Its settings, resolved": dump(resolved)}
    said = ["The study file is also beside this report, as study.yaml."]
    return Section("To repeat this study", said, (), [Listing("environment", table)], results.remarks, code)
