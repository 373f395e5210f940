import copy

import numpy as np
import pytest
import safetensors.torch
import torch
from helpers import cache_of, needs_cuda, preset, recipe
from scipy import ndimage
from torch import nn
from torch.nn import functional

from lspsearch.config.settings import Size
from lspsearch.data.batches import network_input, training_batches
from lspsearch.errors import TrialFailure
from lspsearch.networks.layers import SqueezeExcite, conv, upsample
from lspsearch.networks.network import Network
from lspsearch.planning.config import StudyFile
from lspsearch.training import (
    cpu_depthwise,
    cpu_dilated,
    cpu_kernels,
    cuda_kernels,
    metrics,
    optimizer,
    resampling,
    trunk,
)
from lspsearch.training.fitting import initialize
from lspsearch.training.loop import train
from lspsearch.training.loss import Loss
from lspsearch.training.optimizer import Muon, schedule
from lspsearch.training.recipe import NUMERICS, Compute, Trunk
from lspsearch.training.scoring import confusion, predict

CPU = Compute("cpu", "fp32", 1)


def miou(trained):
    return metrics.scores(np.array(trained.confusion)).miou


def test_scores_by_hand():
    truth = np.array([0, 0, 0, 1, 1, 255, 255], np.uint8)
    predicted = torch.tensor([0, 0, 1, 1, 2, 0, 2])
    scores = metrics.scores(confusion(truth, predicted, 3))
    assert scores.class_iou == pytest.approx([200 / 3, 100 / 3, None])
    assert (scores.miou, scores.pixel_accuracy) == pytest.approx((50, 60))


def test_many_classes_do_not_overflow():
    truth = np.arange(200, dtype=np.uint8)
    assert np.array_equal(confusion(truth, torch.arange(200), 200), np.eye(200))


@pytest.mark.parametrize("at_once", [1, 4, 6])
def test_scoring_predicts_what_the_network_outputs(monkeypatch, at_once):
    monkeypatch.setattr("lspsearch.training.scoring._MAX_LOGITS", at_once * 48 * 64)
    torch.manual_seed(0)
    network, image = Network(preset("dsnet-cpu"), 6), torch.randn(2, 3, 45, 61)
    with torch.no_grad():
        predicted = predict(network.coarse_logits(image)[:1], 8, Size(45, 61), (45, 61))
        assert np.array_equal(predicted, network(image)[0].argmax(0))


def test_scoring_covers_every_labelled_pixel_at_the_labels_own_size(study):
    trained = train(preset("dsnet-cpu"), cache_of(study), recipe(steps=1, batch=2), CPU, 0)
    assert np.sum(trained.confusion) == 3 * 40 * 59


def test_the_loss_equals_torchs_on_repeated_logits():
    torch.manual_seed(0)
    logits, labels = torch.randn(2, 3, 3, 4), torch.randint(0, 4, (2, 11, 14), dtype=torch.uint8)
    labels[labels == 3] = 255
    full = logits.repeat_interleave(4, 2).repeat_interleave(4, 3)[..., :11, :14]
    entropy = functional.cross_entropy(full, labels.long(), torch.tensor([1, 1 / 2, 1 / 3]), ignore_index=255)
    p = full.softmax(1).permute(0, 2, 3, 1)[labels != 255]
    truth = functional.one_hot(labels[labels != 255].long())
    soft_iou = ((p * truth).sum(0) / ((p + truth - p * truth).sum(0) + 1)).mean()
    torch.testing.assert_close(Loss(recipe(iou_loss=0), [1, 4, 9], 4, "cpu")(logits, labels), entropy)
    torch.testing.assert_close(Loss(recipe(iou_loss=1), [1, 4, 9], 4, "cpu")(logits, labels), entropy + 1 - soft_iou)


def test_boundary_weights_against_scipys_filters():
    torch.manual_seed(0)
    labels = torch.randint(0, 4, (2, 3, 4), dtype=torch.uint8).repeat_interleave(8, 1).repeat_interleave(8, 2)
    labels[labels == 3] = 255
    nearby = sum(ndimage.maximum_filter(labels.numpy() == n, (1, 5, 5), mode="constant") for n in range(3))
    weights = torch.tensor(1.0 + 2 * (nearby > 1)) * (labels != 255)
    logits = torch.randn(2, 3, 6, 8)
    full = logits.repeat_interleave(4, 2).repeat_interleave(4, 3)
    each = functional.cross_entropy(full, labels.long(), ignore_index=255, reduction="none")
    found = Loss(recipe(recipe="sgd", boundary_weight=3), [1, 1, 1], 4, "cpu")(logits, labels)
    assert found.item() == pytest.approx(((each * weights).sum() / weights.sum()).item())


def test_auxiliary_losses_add_their_weights_and_leave_no_weights_behind(study):
    def trained(*weights):
        settings = recipe(recipe="sgd", steps=1, batch=4, aux_loss=weights)
        return train(preset("dsnet-cpu"), cache_of(study), settings, CPU, 0)

    plain, both = trained(), trained(0.4, 0.6)
    assert both.losses[0] - plain.losses[0] == pytest.approx(np.log(11), rel=0.15)  # an untrained classifier's loss
    assert trained(0.8, 1.2).losses[0] == pytest.approx(2 * both.losses[0] - plain.losses[0])
    own, theirs = (safetensors.torch.load(one.weights) for one in (plain, both))
    assert own.keys() == theirs.keys()
    assert not torch.equal(own["stem.conv.weight"], theirs["stem.conv.weight"])


def test_batchnorm_ends_with_the_statistics_of_whole_training_images(study):
    cache = cache_of(study)
    weights = safetensors.torch.load(train(preset("regseg-cpu"), cache, recipe(steps=3, batch=6), CPU, 0).weights)
    stem = functional.conv2d(
        network_input(torch.tensor(cache.images("train"))), weights["stem.conv.weight"], None, 2, 1
    )
    torch.testing.assert_close(weights["stem.norm.running_mean"], stem.mean((0, 2, 3)))
    torch.testing.assert_close(weights["stem.norm.running_var"], stem.var((0, 2, 3)))


def test_a_batch_with_no_labels_is_not_a_divergence():
    labels = torch.full((1, 8, 8), 255, dtype=torch.uint8)
    assert Loss(recipe(), [5, 0], 4, "cpu")(torch.randn(1, 2, 2, 2), labels) == 0


@pytest.mark.parametrize("shape", [(24, 8, 3, 3), (64, 16, 1, 1)])
def test_muon_follows_torchs_but_for_its_iteration(shape, monkeypatch):
    monkeypatch.setattr(optimizer, "_QUINTICS", [(3.4445, -4.775, 2.0315)] * 5)
    torch.manual_seed(0)
    ours = [nn.Parameter(torch.randn(shape).contiguous(memory_format=torch.channels_last)) for _ in range(2)]
    theirs = [nn.Parameter(parameter.detach().flatten(1).clone()) for parameter in ours]
    solvers = Muon(ours, 0.1, 0.9, 0.1, torch.float32), torch.optim.Muon(theirs, 0.1, 0.1, 0.9)
    for _ in range(3):
        for mine, other in zip(ours, theirs, strict=True):
            mine.grad = torch.randn_like(mine)
            other.grad = mine.grad.flatten(1).clone()
        for solver in solvers:
            solver.step()
    for mine, other in zip(ours, theirs, strict=True):
        torch.testing.assert_close(mine.flatten(1), other, atol=5e-3, rtol=0)  # torch's works in bf16


def test_orthogonalizing_keeps_singular_vectors_and_evens_their_values():
    torch.manual_seed(0)
    left, _, right = torch.linalg.svd(torch.randn(30, 12), full_matrices=False)
    values = torch.logspace(0, -1.8, 12)
    found = left.T @ optimizer.orthogonalize((left * values @ right)[None])[0] @ right.T
    torch.testing.assert_close(found, found.diag().diag(), atol=1e-3, rtol=0)
    assert (found.diag() - 1).abs().max() < 0.3


@pytest.mark.parametrize("tall", [False, True])
def test_a_large_matrix_is_orthogonalized_in_blocks(tall):
    torch.manual_seed(0)
    wide = torch.randn(2, 256, 600)
    found = optimizer.orthogonalize(wide.mT).mT if tall else optimizer.orthogonalize(wide)
    left, _, right = torch.linalg.svd(wide.view(4, 128, 600), full_matrices=False)
    assert torch.linalg.matrix_norm(found.view(4, 128, 600) - left @ right, 2).max() < 0.3


def test_schedules():
    short = [schedule(recipe(steps=100), step) for step in range(100)]
    assert (short[0], short[9], short[40], short[70], short[99]) == pytest.approx((0.1, 1, 1, 0.5, 1 / 60))
    poly = [schedule(recipe(recipe="sgd", steps=100), step) for step in range(100)]
    assert poly == pytest.approx([(1 - step / 100) ** 0.9 for step in range(100)])


@pytest.mark.parametrize("avx2", [False, True])
@pytest.mark.parametrize(("kernel", "dilation", "stride"), [(5, 1, 1), (3, 4, 1), (3, 14, 1), (3, 1, 2), (5, 2, 2)])
def test_fast_cpu_kernels_give_torchs_outputs_and_gradients(monkeypatch, kernel, dilation, stride, avx2):
    monkeypatch.setattr(cpu_depthwise, "_AVX2", avx2)
    monkeypatch.setattr(cpu_dilated, "_AVX512", not avx2)
    layer = nn.Conv2d(32, 32, kernel, stride, kernel // 2 * dilation, dilation, groups=32)
    plain = nn.Sequential(layer, nn.PReLU(32), nn.PReLU(), SqueezeExcite(32, 8)).double()
    nn.init.normal_(plain[1].weight)
    fast = copy.deepcopy(plain)
    cpu_kernels.speed_up(fast)
    assert ["forward" in vars(layer) for layer in fast] == [not avx2 or (dilation, stride) != (1, 2), True, True, True]
    assert_same_outputs_and_gradients(plain, fast)


@pytest.mark.parametrize(("kernel", "dilation", "stride"), [(3, 2, 1), (3, 5, 1), (3, 14, 1), (5, 3, 2)])
@pytest.mark.parametrize("groups", [1, 2])
def test_a_convolution_that_overhangs_its_map_has_torchs_gradients(monkeypatch, kernel, dilation, stride, groups):
    monkeypatch.setattr(cpu_dilated, "_AVX512", True)
    plain = conv(32, 16, kernel, stride=stride, dilation=dilation, groups=groups).double()
    cpu_kernels.speed_up(fast := copy.deepcopy(plain))
    route = fast(torch.zeros(1, 32, 9, 12, dtype=torch.float64)).grad_fn.name()
    assert ("Dilated" in route) == (dilation > 2)
    assert_same_outputs_and_gradients(plain, fast)


@pytest.mark.parametrize("plain", [conv(32, 32, 3, dilation=5), conv(32, 32, 5, groups=32), nn.PReLU(32)])
def test_a_users_block_may_feed_a_layer_fp32_in_a_bf16_training(monkeypatch, plain):
    monkeypatch.setattr(cpu_dilated, "_AVX512", True)
    image = torch.randn(2, 32, 9, 12, generator=torch.Generator().manual_seed(0))
    cpu_kernels.speed_up(fast := copy.deepcopy(plain))
    for layer in (plain, fast):
        with torch.autocast("cpu", torch.bfloat16):
            output = layer(image)
        output.sum().backward()
    torch.testing.assert_close(fast.weight.grad, plain.weight.grad, atol=0.3, rtol=0.02)


@pytest.mark.parametrize("dtype", [torch.float32, torch.bfloat16, torch.float16])
@pytest.mark.parametrize("slopes", [[0.25], [0.25, -0.5, 0, 1, 3, -200]])
@pytest.mark.parametrize("shape", [(3, 6, 5, 7), (1, 6, 1, 1), (40, 6)])
def test_prelu_has_torchs_gradients_for_any_slope_and_at_zero(dtype, slopes, shape):
    generator, plain = torch.Generator().manual_seed(0), nn.PReLU(len(slopes))
    plain.weight.data = torch.tensor(slopes, dtype=dtype)
    image, grad = torch.randn(2, *shape, generator=generator).to(dtype)
    image.view(-1)[:4] = torch.tensor([0.0, -0.0, 1e-6, -1e-6])
    cpu_kernels.speed_up(fast := copy.deepcopy(plain))
    ours = torch.autograd.grad(fast(image.requires_grad_()), [image, fast.weight], grad)
    assert torch.equal(ours[0], torch.autograd.grad(plain(image), image, grad)[0])
    [exact] = torch.autograd.grad(plain.double()(image.double()), plain.weight, grad.double())
    torch.testing.assert_close(
        ours[1].double(), exact, rtol=0, atol=8 * torch.finfo(dtype).eps * exact.abs().max().item()
    )


def test_a_users_kind_of_prelu_computes_as_they_wrote_it():
    class Halved(nn.PReLU):
        def forward(self, x):
            return super().forward(x) / 2

    cpu_kernels.speed_up(layer := Halved())
    assert layer(torch.tensor([[-8.0, 8.0]])).tolist() == [[-1, 4]]


def assert_same_outputs_and_gradients(*modules):
    image, found = torch.randn(2, 32, 9, 12, dtype=torch.float64, requires_grad=True), []
    for module in modules:
        output = module(image)
        found.append((output, *torch.autograd.grad(output.sin().sum(), (image, *module.parameters()))))
    torch.testing.assert_close(*found)


@pytest.mark.parametrize(("kernel", "size"), [(3, (8, 12)), (3, (7, 11)), (1, (7, 12)), (5, (8, 11))])
def test_a_convolution_before_enlarging_equals_torchs_after_it(kernel, size):
    x, weight = (torch.randn(shape).double().requires_grad_() for shape in ((2, 5, 4, 6), (3, 5, kernel, kernel)))
    theirs = functional.conv2d(upsample(x, 2, size), weight, padding=kernel // 2)
    ours = resampling.convolved(resampling.doubled, x, size, weight)
    torch.testing.assert_close(*((y, *torch.autograd.grad(y.sin().sum(), (x, weight))) for y in (ours, theirs)))


@pytest.mark.parametrize("size", [(45, 61), (32, 600)])
@pytest.mark.parametrize("name", ["lightseg-cpu", "dsnet-cpu"])
@pytest.mark.parametrize("reroute", [cpu_kernels.speed_up, cuda_kernels.make_repeatable])
def test_a_whole_network_gives_the_same_logits_by_the_other_routes(size, name, reroute):
    network, image = Network(preset(name), 3).double(), torch.randn(2, 3, *size, dtype=torch.float64)
    expected = network(image)
    reroute(network)
    torch.testing.assert_close(network(image), expected)


def test_networks_start_alike_wherever_they_are_alike():
    first, second = Network(preset("lightseg-cpu"), 3), Network(preset("regseg-cpu"), 3)
    initialize(first, 1)
    initialize(second, 1)
    torch.testing.assert_close(first.head.state_dict(), second.head.state_dict(), atol=0, rtol=0)
    initialize(second, 2)
    assert not torch.equal(first.stem.conv.weight, second.stem.conv.weight)


@pytest.mark.parametrize("flip", [True, False])
def test_labels_move_with_their_images(study, flip):
    batches = training_batches(cache_of(study, "data.size=40x60"), 5, Size(24, 60), flip, 0, "cpu")
    mirrored = 0
    for _ in range(4):
        images, labels = next(batches)
        assert torch.equal((images[:, 2] > 0)[labels != 255], labels[labels != 255] == 0)  # sky is blue
        mirrored += int((labels[:, 0, -1] == 255).sum())
    assert 8 <= mirrored <= 12 if flip else mirrored == 0


@pytest.mark.parametrize("device", ["cpu", pytest.param("cuda", marks=needs_cuda)])
def test_batches_are_the_same_when_the_data_is_kept_on_the_device(study, monkeypatch, device):
    cache = cache_of(study)
    expected = next(training_batches(cache, 5, Size(24, 30), True, 0, "cpu"))
    if device == "cpu":
        monkeypatch.setattr("lspsearch.data.batches._resident", lambda array, device: torch.tensor(array))
    found = next(training_batches(cache, 5, Size(24, 30), True, 0, device))
    torch.testing.assert_close(found, expected, check_device=False)


@pytest.mark.parametrize(
    "compute",
    [
        CPU,
        Compute("cpu", "bf16", 2),
        *(pytest.param(Compute("cuda", precision, 1), marks=needs_cuda) for precision in ("fp32", "bf16", "fp16")),
    ],
    ids=str,
)
@pytest.mark.parametrize("name", ["short", "sgd"])
def test_an_easy_task_is_learnt(study, compute, name):
    assert miou(train(preset("lightseg-cpu"), cache_of(study), recipe(recipe=name, steps=40, batch=3), compute, 0)) > 85


@pytest.mark.parametrize("compute", [CPU, Compute("cpu", "bf16", 2)], ids=str)
def test_the_same_seed_gives_the_same_weights(study, compute):
    runs = [train(preset("dsnet-cpu"), cache_of(study), recipe(steps=4, batch=2), compute, seed) for seed in (1, 1, 2)]
    assert runs[0].weights == runs[1].weights != runs[2].weights


def test_numerics_have_not_changed_without_a_new_version(study):
    """If this fails after a deliberate change, raise NUMERICS and record the new losses."""
    names = ("lightseg-cpu", "regseg-cpu", "dsnet-cpu")
    losses = [train(preset(name), cache_of(study), recipe(steps=3, batch=4), CPU, 0).losses[0] for name in names]
    assert (NUMERICS, losses) == (5, pytest.approx([2.4246, 2.4403, 1.9295], rel=2e-3))


def test_a_fork_ends_halfway_between_its_trunk_and_what_it_learnt():
    whole = preset("regseg-cpu")
    network, bare = Network(whole, 3), whole.trunk(len(whole.stages) - 1)
    weights = safetensors.torch.save(Network(bare, 3).state_dict())
    trunk.graft(whole, 3, Trunk(bare, weights), len(whole.stages) - 1, network)
    *_, last = network.blocks.values()
    last.project.norm.bias.data.fill_(1)
    x, frozen = torch.rand(2, last.project.conv.in_channels, 8, 8), network.blocks["stage1_block1"].project.norm.weight
    before, kept = last.project(x), frozen.clone()
    trunk.temper(network)
    assert torch.allclose(last.project(x), before / 2, atol=1e-6)
    assert torch.equal(frozen, kept)


def test_divergence_is_a_failure_with_a_cause(study):
    with pytest.raises(TrialFailure, match="diverged"):
        train(preset("regseg-cpu"), cache_of(study), recipe(recipe="sgd", lr=1e30, steps=12, batch=2), CPU, 0)


def test_far_sight_matters_on_the_synthetic_data():
    study = StudyFile.load("quickstart")
    near, far = (study.space().draw({"ratio": 0, "depth": 3, "dilation": rate}).architecture for rate in (1, 4))
    scores = [miou(train(network, cache_of("quickstart"), recipe(steps=120), CPU, 0)) for network in (near, far)]
    assert scores[1] > scores[0] + 4


def test_real_camvid_is_learnt(real_data):
    cache = cache_of("camvid", f"data.path={real_data / 'camvid'}")
    assert miou(train(preset("regseg-cpu"), cache, recipe(steps=100), CPU, 0)) > 43
