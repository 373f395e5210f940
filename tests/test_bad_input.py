"""Each mistake gets one message with the file, the line, the key and the way out, and nothing is written."""

import subprocess
import sys
from pathlib import Path

import pytest
from helpers import STUDY, spawned

import lspsearch
from lspsearch import UserError
from lspsearch.config.settings import Size
from lspsearch.planning.config import StudyFile


@pytest.mark.parametrize(
    ("old", "new", "message"),
    [
        ("steps: 3", "step: 3", r":16: training.step: unknown key. Did you mean 'steps'\? Valid choices: .*batch"),
        ("name: tiny", "name: tiny\nname: two", r":2: name: repeated key; it is first set at .*study.yaml:1"),
        ("steps: 3", "steps: many", r":16: training.steps: must be a whole number, not 'many'"),
        ("steps: 3", "steps: true", r":16: training.steps: must be a number, not true"),
        ("steps: 3", "steps: 0", r":16: training.steps: must be greater than or equal to 1"),
        ("steps: 3", "lr: .nan", r":16: training.lr: must be a finite number"),
        ("steps: 3", "recipe: long", r":16: training.recipe: must be 'short', .*, not 'long'"),
        ("steps: 3", "crop: 64x64", r":16: training.crop: 64x64 does not fit inside data.size, 32x48"),
        ("[3, 5, 7]", "[3, 4, 7]", r":4: space.parameters.kernel.choices.1: a kernel must be odd, such as 3 or 5"),
        ("[3, 5, 7]", "[3, 5, 3]", r":4: .*repeated choice 3"),
        ("[3, 5, 7]}", "[3, 5], default: 7}", r":4: .*default: 7 is not among the values: 3, 5"),
        ("[3, 5, 7]", "[3, 11]", r":4: .*kernel 11 has taps that reach only padding.*crop of at least 41x48"),
        ("{type: d, ", "{type: d, dilations: [1, 14], ", r":12: .*dilations.1: .*dilation 14.*at least 113x113"),
        ("[32, 64]", "[32, 72]", r":6: .*width.choices.1: .*72 channels do not divide into groups of 16.*64 or 80"),
        ("[32, 64]", "[32, 48]", r":6: .*width.choices.1: .*split of 0.5 does not divide 48 channels"),
        ("{choices: [32, 64]}", "{low: 32, high: 64, step: 24}", r":6: .*step: does not lead from 32 to 64"),
        ("{choices: [32, 64]}", "{low: 1, high: 1000000000000}", r":6: .*limit of 256"),
        ("[32, 64]}", "[32, 64]}\n    spare: {choices: [1]}", r":7: space.parameters.spare: is never used"),
        ("[0, 0.5, 1]}", "[0, 1], per_block: true}", r":13: .*ratio: \$ratio is drawn per block"),
        ("$kernel", "$kernal", r":13: .*unknown parameter \$kernal. Did you mean 'kernel'"),
        ("type: d,", "type: dd,", r":12: .*unknown type 'dd'.*Valid choices: plain, d, lsp, ddm"),
        ("type: d,", "type: d, dilation: 2,", r":12: .*dilation: unknown key. Did you mean 'dilations'"),
        ("repeat: 2", "repeat: 999999", r":12: .*repeat: must be less than or equal to 256"),
        ("{width: 16, blocks", "{blocks", r":10: .*width: is required"),
        ("stride: 2}]}", "stride: 1}]}", r":14: .*uphead joins three resolutions"),
        ("32x48", "32", r":15: data.size: must be HEIGHTxWIDTH"),
        ("32x48", "[32, 48]", r":15: data.size: must be HEIGHTxWIDTH: write 32x48"),
        ("path: data", "path: nowhere", r":15: data.path: there is no folder at .*nowhere"),
        ("[miou, gflops]", "[miou, speed]", r":17: objectives.1: must be 'miou', 'latency_ms', 'gflops' or 'params'"),
        ("[miou, gflops]", "[gflops]", r":17: objectives: must list miou"),
        ("trials: 4", "sampler: tpe", r":18: search: needs a budget"),
        ("trials: 4", "time: 20", r":18: search.time: must be .*90s, 20m"),
        ("name: tiny", "limits: {params: 1k}", r":1: limits.params: no network in the space meets 1,000: the smallest"),
        ("name: tiny", "limits: {gflops: 1e-6}", r":1: limits.gflops: no network in the space meets 1e-06"),
        ("name: tiny", "limits: {latency_ms: 1e-3}", r":1: limits.latency_ms: no network in the space meets 0.001"),
        ("name: tiny", "limits: {params: 1MB}", r":1: limits.params: must be a positive number such as"),
        ("name: tiny", "baselines: [regsg]", r":1: baselines.0: .*Did you mean 'regseg'"),
        ("  parameters:", "\tparameters:", r":3: not valid YAML: .*spaces, not tabs"),
        ("confirm: 0}", "confirm: 0", r":19: not valid YAML: .*from line 18"),
    ],
)
def test_mistakes(study, old, new, message):
    assert old in STUDY
    study.write_text(STUDY.replace(old, new, 1))
    with pytest.raises(UserError, match="study.yaml" + message):
        lspsearch.run(study)
    assert not Path("lspsearch.db").exists()


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda: lspsearch.run("study.yaml", workers=-1), "workers must be 1 or more"),
        (lambda: lspsearch.show("lightseg-small", ["kernel=3"]), "--set cannot change it"),
        (lambda: lspsearch.profile("study.yaml"), "this is a study"),
    ],
)
def test_mistakes_in_calls(study, call, message):
    with pytest.raises(UserError, match=message):
        call()


def test_a_baseline_that_does_not_fit_the_crop_is_refused(study):
    with pytest.raises(UserError, match=r"regseg.yaml:\d+: .*dilation 14 in the baseline named at --set.*225x225"):
        lspsearch.run(study, ["baselines=[regseg]"])


def test_a_limit_that_only_the_smallest_network_meets_is_accepted(study, inline):
    smallest = min(row.params for row in lspsearch.run(study, ["search={sampler: grid}", "name=all"]).trials)
    assert [row.params for row in lspsearch.run(study, [f"limits.params={smallest}"]).trials] == [smallest]
    with pytest.raises(UserError, match=f"the smallest found has at least {smallest:,}"):
        lspsearch.run(study, [f"limits.params={smallest - 1}"])


def test_the_command_line_exits_2_with_one_message(study):
    done = spawned("run", study, "--set", "training.stpes=1", check=False)
    assert (done.returncode, done.stdout) == (2, "")
    assert done.stderr.startswith("error: --set: training.stpes: unknown key")
    assert done.stderr.count("\n") == 1


@pytest.mark.parametrize(
    ("code", "absent"),
    [
        ("import lspsearch.cli", "torch optuna pydantic numpy"),
        ("import lspsearch.planning.candidates", "torch optuna"),
        ("import lspsearch.planning.plan", "optuna pandas"),
        ("import lspsearch.reporting.page, lspsearch.study.lookup", "torch"),
    ],
)
def test_checks_come_before_slow_imports(code, absent):
    loaded = subprocess.check_output([sys.executable, "-c", f"{code}; import sys; print(*sys.modules)"], text=True)
    assert not set(absent.split()) & set(loaded.split())


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16"])
def test_files_as_people_save_and_type_them(tmp_path, monkeypatch, encoding):
    monkeypatch.setenv("HOME", str(tmp_path / "home"))
    text = STUDY.replace("steps: 3", "steps: 1e3, lr: 1e-3, flip: no, crop: ~").replace("trials: 4", "time: 1h 30m")
    text = text.replace("path: data, size: 32x48", "path: ~/données, size: 32 X 48")
    text += "limits: {params: 1.5M, latency_ms: 20 ms, gflops: 500M}\nbaselines:\n"
    Path("study.yaml").write_bytes(text.replace("\n", "\r\n").encode(encoding))
    study = StudyFile.load("study.yaml")
    training, limits = study.settings.training, study.settings.limits
    assert (training.steps, training.lr, training.flip, training.crop) == (1000, 0.001, False, None)
    assert (limits.params, limits.latency_ms, limits.gflops, study.settings.search.time) == (1.5e6, 20, 0.5, 5400)
    assert study.settings.data.size == (Size(32, 48),)
    assert study.root.at("data", "path").path() == tmp_path / "home" / "données"


def test_paths_resolve_against_their_file_and_in_set_against_the_working_folder():
    Path("sub").mkdir()
    Path("sub/study.yaml").write_text(STUDY)
    assert StudyFile.load("sub/study.yaml").root.at("data", "path").path() == Path("sub/data")
    assert StudyFile.load("sub/study.yaml", ["data.path=a #1: b"]).root.at("data", "path").path() == Path("a #1: b")


def test_set_reaches_into_a_named_space():
    space = StudyFile.load("camvid", ["space.parameters.kernel.choices=[5, 7]"]).space()
    assert space.parameters["kernel"].ordered == [5, 7]


@pytest.mark.parametrize(
    ("content", "message"),
    [
        ("a0: &a0 [x, x]\n" + "".join(f"a{n}: &a{n} [*a{n - 1}, *a{n - 1}]\n" for n in range(1, 22)), "20,000 values"),
        ("a: &a [*a]", "24 levels"),
        ("a: " + "[" * 600 + "]" * 600, "24 levels"),
        ("# x\n" * 50_000, "128,000 bytes"),
        ("name: !!python/object/apply:os.getcwd x", "not valid YAML"),
        ("name: caf\xe9", "not UTF-8"),
        ("", "must be a mapping"),
    ],
    ids=["aliases", "cycle", "nesting", "size", "tag", "latin-1", "empty"],
)
def test_unusable_files(content, message):
    Path("study.yaml").write_bytes(content.encode("latin-1"))
    with pytest.raises(UserError, match=f"study.yaml.*{message}"):
        StudyFile.load("study.yaml")
