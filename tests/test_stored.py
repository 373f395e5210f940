"""What each released format wrote still opens, whole."""

import json
import shutil
from dataclasses import asdict
from pathlib import Path

import optuna
import pytest
from alembic.autogenerate import compare_metadata
from alembic.migration import MigrationContext

import lspsearch
from lspsearch import UserError
from lspsearch.config.files import argument
from lspsearch.progress import Progress
from lspsearch.storage import schema
from lspsearch.storage.database import Database
from lspsearch.storage.location import Location

TRAINING = ["training.steps=30", "training.batch=2", "training.device=cpu"]


@pytest.fixture(params=sorted((Path(__file__).parent / "stored").glob("format-*")), ids=lambda path: path.name)
def expected(request):
    shutil.copytree(request.param, ".", dirs_exist_ok=True)
    return json.loads(Path("expected.json").read_text())


def miou(model):
    """Over the two classes that the labels have, as in a study."""
    scores = lspsearch.evaluate(model, "study.yaml").class_iou
    return (scores["Sky"] + scores["Road"]) / 2


def test_a_database(expected, inline):
    for name, rows in expected["rows"].items():
        found = lspsearch.results(name)
        for row, then in zip(found.trials + found.baselines, rows, strict=True):
            now = json.loads(json.dumps(asdict(row)))
            assert all(now[key] == (pytest.approx(v) if isinstance(v, float) else v) for key, v in then.items())
        assert all(len(exhibit.strips) == 3 and exhibit.losses for exhibit in found.exhibits.values())
        Path(f"{name}.safetensors").write_bytes(lspsearch.weights(name, found.front[0].number))
        first_seed = optuna.load_study(study_name=name, storage="sqlite:///lspsearch.db").trials[found.front[0].number]
        scored = first_seed.values[0] if name == "search" else found.front[0].miou_by_seed[0]
        assert miou(f"{name}.safetensors") == pytest.approx(scored, abs=0.1)
    assert len(lspsearch.run("study.yaml", ["name=new", "search.trials=1"]).front) == 1
    with Database(Location.parse(argument("lspsearch.db"))) as database:
        ours = {"include_name": lambda name, kind, _: kind != "table" or name in schema.metadata.tables}
        assert compare_metadata(MigrationContext.configure(database.connection, opts=ours), schema.metadata) == []


def test_a_model_and_a_checkpoint(expected):
    class Listener(Progress):
        said = ""

        def note(self, text):
            self.said += text

    assert miou("model") == pytest.approx(expected["miou"], abs=0.1)
    resumed = lspsearch.train("network.yaml", "study.yaml", "stopped", TRAINING, progress=(heard := Listener()))
    assert "Resuming at step 10 of 30" in heard.said
    assert resumed.miou == pytest.approx(expected["miou"], abs=3)


def test_a_newer_training_is_refused_untouched(expected):
    record = Path("stopped/training.json")
    record.write_text(json.dumps(json.loads(record.read_text()) | {"format": 99}))
    before = {path: path.read_bytes() for path in Path("stopped").iterdir()}
    with pytest.raises(UserError, match="newer lspsearch"):
        lspsearch.train("network.yaml", "study.yaml", "stopped", TRAINING)
    assert {path: path.read_bytes() for path in Path("stopped").iterdir()} == before
