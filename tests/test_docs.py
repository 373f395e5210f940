"""The manual's samples are valid, and it names every setting."""

import re
from pathlib import Path

import pytest
from helpers import space_of

from lspsearch.config import files
from lspsearch.config.settings import Size
from lspsearch.data import tables
from lspsearch.data.settings import DataSettings
from lspsearch.planning.candidates import Candidates
from lspsearch.planning.config import AblationSettings, StudyFile, StudySettings
from lspsearch.planning.variants import Variants
from lspsearch.profiling.costs import ProfileSettings
from lspsearch.space.blocks import BLOCKS, HEADS
from lspsearch.training.recipe import TrainingSettings

DOCS = Path(__file__).parent.parent / "docs"


def samples(page):
    return re.findall(r"```yaml\n(.*?)```", (DOCS / page).read_text(), re.DOTALL)


def test_the_sample_study():
    Path("study.yaml").write_text(samples("studies.md")[0])
    assert list(Candidates(StudyFile.load("study.yaml")).baselines) == ["lightseg-cpu", "regseg-cpu"]


def test_the_sample_ablation():
    Path("study.yaml").write_text(samples("ablations.md")[0])
    asked = Variants(StudyFile.load("study.yaml"))
    assert (len(asked.cells), asked.illegal) == (1 + 9 + 3, [])


def test_the_sample_space():
    space = space_of(samples("spaces.md")[0])
    space.check_crop(Size(160, 224))
    assert "kernel@3.2" in space.dimensions


def test_the_samplers_sample(capsys):
    [code] = re.findall(r"```python\n(.*?)```", (DOCS / "sampler.md").read_text(), re.DOTALL)
    exec(code, {})
    assert int(capsys.readouterr().out.split()[0]) > 10


def test_the_sample_of_a_network_in_a_users_code():
    [code], found = re.findall(r"```python\n(.*?)```", (DOCS / "models.md").read_text(), re.DOTALL), {}
    exec(code, found)
    assert found["logits"].shape == (2, 11, 180, 240)


def test_the_sample_class_tables():
    lengths = []
    for text in samples("data.md"):
        Path("study.yaml").write_text(text)
        lengths.append(len(tables.from_setting(files.read(Path("study.yaml")).at("data", "classes")).codes))
    assert lengths == [3, 256, 2]


@pytest.mark.parametrize(
    ("page", "settings"),
    [
        ("studies.md", StudySettings),
        ("ablations.md", AblationSettings),
        ("data.md", DataSettings),
        ("training.md", TrainingSettings),
        ("profiling.md", ProfileSettings),
        *(("networks.md", kind) for kind in (*BLOCKS.values(), *HEADS.values())),
    ],
)
def test_every_setting_is_documented(page, settings):
    text = (DOCS / page).read_text()
    assert [name for name in settings.model_fields if f"`{name}" not in text and name not in ("type", "stride")] == []


@pytest.mark.parametrize("page", [DOCS.parent / "README.md", *sorted(DOCS.glob("*.md"))], ids=lambda page: page.name)
def test_links_lead_somewhere(page):
    for path, anchor in re.findall(r"\]\((?!https:)([^)#]*)#?([^)]*)\)", page.read_text()):
        target = page.parent / path if path else page
        assert target.exists()
        headings = re.findall(r"(?m)^#+ (.*)", target.read_text()) if anchor else [""]
        assert anchor in [re.sub(r"[^\w -]", "", heading).lower().replace(" ", "-") for heading in headings]
