"""The manual's own block, and some that break its rules."""

import re
import sys
from pathlib import Path

import pytest
import torch
from helpers import space_of, spawned

import lspsearch
from benchmarks import whole_count
from lspsearch import UserError
from lspsearch.progress import Progress
from lspsearch.space import custom

CODE, SPACE = re.findall(
    r"```\w+\n(.*?)```", (Path(__file__).parent.parent / "docs/own-blocks.md").read_text(), re.DOTALL
)
STUDY = """\
space: space.yaml
data: {path: data, size: 32x48, format: camvid}
training: {steps: 3, batch: 2}
objectives: [miou, gflops]
search: {sampler: grid, confirm: 0}
"""


@pytest.fixture(autouse=True)
def module(monkeypatch):
    monkeypatch.setattr(sys, "path", list(sys.path))
    monkeypatch.setattr(sys, "dont_write_bytecode", True)
    monkeypatch.setattr(custom, "_imported", {})
    Path("my_blocks.py").write_text(CODE)
    Path("space.yaml").write_text(SPACE)
    yield
    for name in ("my_blocks", "my_parts"):
        sys.modules.pop(name, None)


def digest():
    return space_of(SPACE).draw({}).architecture.digest


def test_it_is_searched_by_real_workers_and_read_without_its_code(study):
    assert len(CODE.splitlines()) <= 20
    study.write_text(STUDY)
    results = lspsearch.run(study, workers=1)
    assert [row.state for row in results.trials] == ["COMPLETE"] * 4
    assert results.definition["training"]["delay"] == 0
    Path("my_blocks.py").write_text("open('ran', 'w')")
    ghost = next(row for row in results.trials if row.parameters["type"] == "my_blocks.Ghost")
    assert "type: my_blocks.Ghost" in spawned("show", f"{study}:{ghost.number}").stdout
    spawned("report", study)
    assert not Path("ran").exists()
    Path("my_blocks.py").write_text(CODE.replace("ReLU", "SiLU"))
    with pytest.raises(UserError, match=r"space\.code\.my_blocks\.Ghost: was"):
        lspsearch.run(study)


def test_it_is_counted_trained_and_exported(study, inline):
    [counted] = lspsearch.profile("space.yaml", input="32x48", classes=3)
    assert counted.gflops == whole_count.flops(lspsearch.build("space.yaml", 3), (32, 48)) / 1e9
    lspsearch.train("space.yaml", study, "model", ["training.steps=10", "training.batch=2"])
    assert lspsearch.export("model", "model.onnx").agreement >= 99.9
    Path("my_blocks.py").write_text(CODE.replace("ReLU", "SiLU"))
    with pytest.raises(UserError, match="has changed since"):
        lspsearch.evaluate("model")
    assert lspsearch.evaluate("model.onnx", study).miou > 0


def test_a_block_that_onnx_cannot_hold_is_named_before_the_training(study, capfd):
    class Notes(Progress):
        note = print

    attention = "nn.functional.scaled_dot_product_attention(x, x, x)"
    Path("my_blocks.py").write_text(CODE.replace("self.cheap(x)", f"self.cheap({attention})"))
    lspsearch.train("space.yaml", study, "model", ["training.steps=1", "training.batch=2"], progress=Notes())
    said = capfd.readouterr().out.splitlines()
    assert re.search("`export` will refuse it: .*scaled_dot_product_attention", said[0])
    assert len(said) == 2


def test_an_edit_makes_another_network_and_a_comment_does_not():
    first = digest()
    assert (
        space_of(SPACE.replace(", kernel: $kernel", "").replace("  kernel: {choices: [3, 5]}\n", ""))
        .draw({})
        .architecture.digest
        == first
    )
    Path("my_blocks.py").write_text(f"# a remark\n{CODE}")
    assert digest() == first
    Path("my_parts.py").write_text("SIZE = 3")
    Path("my_blocks.py").write_text("from my_parts import SIZE\n" + CODE.replace("2, 3, stride", "2, SIZE, stride"))
    second = digest()
    Path("my_parts.py").write_text("SIZE = 5")
    assert len({first, second, digest()}) == 3
    assert lspsearch.build("space.yaml", 2).blocks.stage2_block2.main[0].kernel_size == (5, 5)


def test_an_annotation_may_name_a_type_that_is_not_imported():
    Path("my_blocks.py").write_text(CODE.replace("kernel=3", "kernel: Size2d = 3"))
    assert lspsearch.build("space.yaml", 2).blocks.stage2_block2.main[0].kernel_size == (3, 3)


def test_dropout_and_a_linear_layer_follow_the_seed_and_are_counted(study):
    extra = "self.gate = nn.Linear(width // 2, 1)\n        self.main ="
    gated = "x = nn.functional.dropout(self.main(x), 0.5, self.training)\n"
    gated += "        x = x * self.gate(x.mean((2, 3))).view(len(x), -1, 1, 1)"
    Path("my_blocks.py").write_text(CODE.replace("self.main =", extra).replace("x = self.main(x)", gated))
    for out in "ab":
        torch.rand(1)
        lspsearch.train("space.yaml", study, out, ["training.steps=3", "training.batch=2"])
    assert Path("a/model.safetensors").read_bytes() == Path("b/model.safetensors").read_bytes()
    [counted] = lspsearch.profile("space.yaml", input="32x48", classes=3, latency=False)
    assert counted.gflops == whole_count.flops(lspsearch.build("space.yaml", 3), (32, 48)) / 1e9


@pytest.mark.parametrize(
    ("old", "new", "message"),
    [
        ("class Ghost", "class Other", "space.yaml:2: .*no subclass of nn.Module named Ghost"),
        ("import torch\n", "import nothing_at_all\n", "cannot import my_blocks: ModuleNotFoundError"),
        ("stride, kernel=3", "kernel=3", "must take in_width, width, stride"),
        ("[x, self.cheap(x)]", "[x]", r"must give \(2, 64, 17, 24\), and it gives \(2, 32, 17, 24\)"),
        ("self.cheap(x)", "self.cheap(x).cumsum(1)", "cannot count the operations of `cumsum`"),
    ],
)
def test_a_block_that_breaks_a_rule(old, new, message):
    Path("my_blocks.py").write_text(CODE.replace(old, new))
    with pytest.raises(UserError, match=message):
        lspsearch.profile("space.yaml", input="32x32", latency=False)
