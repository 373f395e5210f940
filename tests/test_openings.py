import pytest
from helpers import cache_of, needs_cuda, recipe, write_camvid

from lspsearch.space.architecture import Architecture
from lspsearch.training import openings
from lspsearch.training.loop import train
from lspsearch.training.recipe import Compute

CPU = Compute("cpu", "fp32", 1)
SETTINGS = {"steps": 12, "delay": 0.9, "batch": 2, "aux_loss": (0.4, 0.6)}


@pytest.fixture(autouse=True)
def nothing_kept(monkeypatch):
    monkeypatch.setattr(openings, "_kept", {})


def network(middle, last, head=8):
    """The kinds of the blocks that follow a stride-2 DDM, which ends in no ReLU. A + makes one wider."""
    blocks = [[{"type": kind.strip("+"), "width": 16 << kind.count("+")} for kind in kinds] for kinds in (middle, last)]
    down = {"type": "ddm", "width": 16, "stride": 2}
    stages = [{"blocks": stage} for stage in ([down], [down, *blocks[0]], blocks[1])]
    return Architecture(stem={"width": 8}, stages=stages, head={"type": "uphead", "width": head})


FIRST = network(["d"], ["lsp", "lsp+"])
ALIKE = network(["plain", "ddm", "lsp"], ["d", "d+"])


@pytest.mark.parametrize(
    ("compute", "name"),
    [(CPU, "short"), (CPU, "sgd"), pytest.param(Compute("cuda", "fp16", 1), "short", marks=needs_cuda)],
    ids=str,
)
def test_a_kept_opening_spares_its_steps_and_changes_no_weight(study, compute, name):
    inputs = (cache_of(study), recipe(recipe=name, **SETTINGS), compute, 0)
    alone = train(ALIKE, *inputs)
    openings._kept.clear()
    first, second, third = (train(one, *inputs) for one in (FIRST, ALIKE, ALIKE))
    assert (second.weights, second.losses) == (third.weights, third.losses) == (alone.weights, alone.losses)
    assert first.losses[1] != second.losses[1]
    assert first.opening_share > 0 == second.opening_share


def test_only_what_trains_alike_shares_an_opening(study, tmp_path):
    cache, settings = cache_of(study), recipe(**SETTINGS)
    other_data = cache_of(study, f"data.path={write_camvid(tmp_path / 'other', seed=1)}")
    others = [
        network(["ddm"], ["lsp", "lsp+"]),  # with no ReLU in the middle
        network(["d"], ["lsp", "lsp", "lsp+"]),  # the widening shortcut starts from other weights
        network(["d"], ["lsp", "ddm+"]),  # which has no shortcut, and so trains from the start
        network(["d"], ["lsp", "lsp+"], head=16),
    ]
    runs = [train(one, cache, settings, CPU, 0) for one in (FIRST, *others)]
    runs += [train(FIRST, cache, settings, CPU, 1), train(FIRST, other_data, settings, CPU, 0)]
    runs.append(train(FIRST, cache, recipe(**SETTINGS, lr=0.01), CPU, 0))
    assert len({run.losses[0] for run in runs}) == len(runs)


def test_the_least_recently_used_opening_makes_room(study, monkeypatch):
    def is_spared(seed):
        return train(FIRST, cache_of(study), recipe(**SETTINGS), CPU, seed).opening_share == 0

    is_spared(0)
    [(tensors, _)] = openings._kept.values()
    monkeypatch.setattr(openings, "_MAX_BYTES", 2.5 * sum(tensor.nbytes for tensor in tensors.values()))
    assert [is_spared(seed) for seed in (1, 0, 2, 0, 1)] == [False, True, False, True, False]
