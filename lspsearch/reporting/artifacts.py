"""What Optuna's dashboard shows beside the numbers: each trial's files, and a note on the study."""

import io
from collections.abc import Mapping
from typing import Any

import numpy as np
from PIL import Image

from lspsearch.data import samples
from lspsearch.data.labels import IGNORE
from lspsearch.data.palette import colours
from lspsearch.figures.diagrams import diagrams
from lspsearch.figures.style import rendered
from lspsearch.space.architecture import Architecture


def of_network(title: str, network: Architecture) -> dict[str, bytes]:
    return {
        "network.yaml": network.as_yaml().encode(),
        "network.svg": rendered(diagrams([(title, network)]), "svg"),
    }


def of_predictions(images: bytes, truth: bytes, predictions: bytes) -> bytes:
    """A JPEG with a row for each."""
    labels = samples.pixels(truth)
    palette, file = colours(np.bincount(labels.ravel(), minlength=256)[:IGNORE]), io.BytesIO()
    rows = [samples.pixels(images), palette[labels], palette[samples.pixels(predictions)]]
    Image.fromarray(np.vstack(rows)).save(file, "jpeg", quality=80)
    return file.getvalue()


def note(definition: Mapping[str, Any]) -> str:
    """Markdown, with none of the user's text."""
    training, limits = definition["training"], ", ".join(f"`{k}` {v:g}" for k, v in definition["limits"].items())
    values = {
        "search": "A trial's values are of one run, as the sampler saw them. The best of many runs is flattered by "
        "luck: the report has the front's scores on fresh seeds, with their intervals.",
        "ablation": "A trial is a variant, named in its `variant` attribute. Its values are the mean over the seeds "
        "that it first ended with. The report says which differences are more than noise.",
    }
    lines = [
        f"mIoU is on the validation split, after {training['steps']:,} steps from {training['protocol']} at "
        f"{' or '.join(definition['data']['size'])}.",
        values[definition["kind"]],
        *[f"The limits are {limits}. A trial over the latency limit is pruned, and never trained."] * bool(limits),
        "Importances here are observational: they show what went with a score, not what caused it.",
        "Each trial has its network and its predictions (image, truth, prediction) as artifacts.",
        "`lspsearch report` writes the report. Deleting this study loses no training.",
    ]
    return f"### An lspsearch {definition['kind']}\n\n" + "".join(f"- {line}\n" for line in lines)
