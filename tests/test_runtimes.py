"""Timing in ONNX Runtime and elsewhere, and what `profile` adds."""

import ast
import sys
from pathlib import Path

import pytest
import torch
from helpers import ABLATION, cli, trainings, write_study
from torch import nn

import lspsearch
from lspsearch import UserError
from lspsearch.config.settings import Size
from lspsearch.profiling import memory, timer
from lspsearch.study import timings_file

pytestmark = pytest.mark.usefixtures("inline")
ONNX = "profile.runtime=onnxruntime"


def test_a_search_times_the_runtime_that_it_is_given(study):
    changes = ["search.trials=1", "objectives=[miou, latency_ms]", ONNX, "profile.precision=int8"]
    results = lspsearch.run(study, changes)
    assert results.front[0].latency_ms > 0
    assert "onnxruntime" in results.origin["environment"]["timed on"]
    assert results.definition["profile"]["precision"] == "int8"


@pytest.mark.parametrize(
    ("changes", "message"),
    [
        (["profile.precision=int8"], "profile.precision: profile.runtime torch has fp32, bf16, fp16"),
        (["profile.provider=cuda"], "belongs to `runtime: onnxruntime`"),
        ([ONNX, "profile.provider=openvino"], "profile.provider: this onnxruntime has no openvino provider"),
        ([ONNX, "profile.provider=tensorrt", "profile.device=cpu"], "does not run on"),
    ],
)
def test_a_runtime_that_cannot_be_had_is_refused(changes, message):
    with pytest.raises(UserError, match=message):
        lspsearch.profile("dsnet-cpu", input="32x32", set=changes)


def test_a_provider_that_leaves_the_work_to_the_cpu_is_an_error(monkeypatch):
    idle = "AzureExecutionProvider"  # it comes with the CPU's build, and takes no layer
    if idle not in timer.onnxruntime.get_available_providers():
        pytest.skip(f"this onnxruntime has no {idle}")
    monkeypatch.setitem(timer.PROVIDERS, "openvino", idle)
    with pytest.raises(UserError, match=r"openvino provider cannot run it.*fallback to CPU"):
        lspsearch.profile("dsnet-cpu", input="32x32", set=[ONNX, "profile.provider=openvino"])


def test_profile_by_stage_and_at_several_sizes():
    small, large = lspsearch.profile("dsnet-cpu", input="64x64, 128x256", classes=5, stages=True)
    assert (small.input, large.input, large.stages[-1].output) == ("64x64", "128x256", "5x128x256")
    assert sum(stage.params for stage in large.stages) == large.params
    assert sum(stage.gflops for stage in large.stages) == pytest.approx(large.gflops)
    assert sum(stage.latency_share for stage in large.stages) == pytest.approx(1)
    assert large.fps * large.latency_ms == pytest.approx(1000)


def test_peak_memory_by_hand():
    layers = nn.Sequential(nn.Conv2d(3, 10, 1, bias=False), nn.ReLU(inplace=True), nn.Conv2d(10, 20, 1, bias=False))
    layers.append(nn.Conv2d(20, 1, 1, bias=False))
    values = 30 + 200 + 20 + (3 + 10 + 20) * 100  # the weights, the image, and the middle layer's input and output
    assert memory.peak_mb(layers.to(torch.float32), Size(10, 10), "fp16") == 2 * values / 1e6


def test_timings_from_a_file_give_another_front_with_no_training(study, inline):
    first = lspsearch.run(study, ["objectives=[miou, latency_ms]", "search.sampler=random"])
    inline.clear()
    Path("data").rename("gone")
    rows = sorted(first.trials, key=lambda row: row.miou)
    lines = [f"{row.architecture}-32x48.onnx,{ms}\n" for row, ms in zip(rows[1:], (9, 8, 7), strict=True)]
    Path("board.csv").write_text("network,latency_ms\n" + "".join(lines))
    results = lspsearch.retime(study, "board", timings="board.csv")
    assert [(row.number, row.latency_ms) for row in results.front] == [(rows[-1].number, 7)]
    assert (results.find(rows[0].number).state, trainings(inline)) == ("PRUNED", [])
    assert lspsearch.results(study).trials == first.trials
    assert lspsearch.best("board").yaml == lspsearch.show(f"{study}:{rows[-1].number}")
    with pytest.raises(UserError, match="--name"):
        lspsearch.retime(study, "board", timings="board.csv")
    Path("board.csv").write_text("network,latency_ms\n" + lines[-1].replace(",7", ",6"))
    assert lspsearch.retime(study, "corrected", timings="board.csv").front[0].latency_ms == 6


def test_an_ablation_keeps_its_verdicts_at_another_size(study):
    first = lspsearch.run(write_study(study, ABLATION))
    cli("retime", study, "--name", "large", "--set", "profile.input=64x96")
    again = lspsearch.results("large")
    assert [row.difference for row in again.trials] == [row.difference for row in first.trials]
    assert [row.gflops for row in again.trials] == pytest.approx([4 * row.gflops for row in first.trials], rel=0.02)


def read(text):
    Path("t.csv").write_bytes(text.encode())
    return {name: timing.ratio for name, timing in timings_file.read(Path("t.csv"), {"a-1x1", "b-1x1"})[1].items()}


def test_timings_as_a_spreadsheet_saves_them():
    text = "\ufeffMy board;;\r\nNetwork; latency_ms ;notes\r\n\r\n"
    text += "C:\\bundle\\a-1x1-int8.onnx;2,5;\r\nb-1x1.engine; 1E+01\r\n;;\r\n"
    assert read(text) == {"a-1x1": 2.5, "b-1x1": 10}


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("name,ms\na-1x1,1", ": has no header"),
        ("network,latency_ms\nc,1", ":2: 'c' is not a network"),
        ("network,latency_ms\na-1x1,1\na-1x1.onnx,2", ":3: a-1x1 is there twice"),
        ("network,latency_ms\na-1x1,nan", ":2: latency_ms must be a number"),
        ("network,latency_ms\na-1x1,2,5", ":2: has more cells"),
        ("network;latency_ms\na-1x1;1,234", ":2: the comma"),
        ("network,latency_ms,device\na-1x1,1,x\nb-1x1,1,y", ":3: device is 'y', not 'x'"),
    ],
)
def test_mistakes_in_timings_name_their_line(text, message):
    with pytest.raises(UserError, match=f"t.csv{message}"):
        read(text)


def test_the_timer_stands_alone_on_an_old_python():
    tree = ast.parse(Path(timer.__file__).read_text(), feature_version=(3, 6))
    imported = {node.module for node in ast.walk(tree) if isinstance(node, ast.ImportFrom)}
    imported |= {alias.name for node in ast.walk(tree) if isinstance(node, ast.Import) for alias in node.names}
    assert imported - sys.stdlib_module_names == {"numpy", "onnxruntime"}
