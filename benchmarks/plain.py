"""The baseline of every ratio: a search as a competent user writes it in an afternoon.

Optuna's default sampler, one process on all cores, Pillow under a DataLoader, fp32, and LightSeg's SGD with plain
cross-entropy. The networks, data, crop and batch are lspsearch's. It reads CamVid in the SegNet layout.
"""

import itertools
import random
import statistics
import time
from pathlib import Path

import numpy as np
import optuna
import torch
from PIL import Image
from torch.nn import functional
from torch.utils.data import DataLoader, Dataset

from benchmarks.whole_count import flops
from lspsearch.networks.network import Network
from lspsearch.space.resolve import Overrun
from lspsearch.study.sampling import distribution

CLASSES, IGNORE = 11, 11
SIZE, CROP, BATCH = (180, 240), (160, 224), 8
DEVICE = "cuda" if torch.cuda.is_available() else "cpu"
MEAN, STD = torch.tensor([0.485, 0.456, 0.406]), torch.tensor([0.229, 0.224, 0.225])


class CamVid(Dataset):
    def __init__(self, root, split):
        self.images, self.masks = (sorted(Path(root, folder).iterdir()) for folder in (split, f"{split}annot"))
        self.training = split == "train"

    def __len__(self):
        return len(self.images)

    def __getitem__(self, index):
        image = Image.open(self.images[index]).convert("RGB").resize(SIZE[::-1], Image.Resampling.BILINEAR)
        mask = Image.open(self.masks[index])
        if self.training:
            top, left = (random.randint(0, full - cut) for full, cut in zip(SIZE, CROP, strict=True))
            box = (left, top, left + CROP[1], top + CROP[0])
            image, mask = image.crop(box), mask.resize(SIZE[::-1], Image.Resampling.NEAREST).crop(box)
            if random.random() < 0.5:
                image, mask = (picture.transpose(Image.Transpose.FLIP_LEFT_RIGHT) for picture in (image, mask))
        pixels = (torch.from_numpy(np.array(image)) / 255 - MEAN) / STD
        return pixels.permute(2, 0, 1).contiguous(), torch.from_numpy(np.array(mask)).long()


def batches(dataset, **options):
    return DataLoader(dataset, BATCH, num_workers=1, pin_memory=DEVICE == "cuda", **options)


def moved(*tensors):
    return [tensor.to(DEVICE, non_blocking=True) for tensor in tensors]


def train(architecture, root, steps, seed):
    torch.manual_seed(seed)
    network = Network(architecture, CLASSES).to(DEVICE)
    loader = batches(CamVid(root, "train"), shuffle=True, drop_last=True, persistent_workers=True)
    optimizer = torch.optim.SGD(network.parameters(), 0.05, momentum=0.9, weight_decay=1e-4)
    schedule = torch.optim.lr_scheduler.PolynomialLR(optimizer, steps, power=0.9)
    for images, masks in itertools.islice(itertools.chain.from_iterable(itertools.repeat(loader)), steps):
        images, masks = moved(images, masks)
        optimizer.zero_grad()
        functional.cross_entropy(network(images), masks, ignore_index=IGNORE).backward()
        optimizer.step()
        schedule.step()
    return network


@torch.inference_mode()
def miou(network, root):
    network.eval()
    matrix = torch.zeros(CLASSES, CLASSES, device=DEVICE)
    for images, masks in batches(CamVid(root, "val")):
        images, masks = moved(images, masks)
        predicted = functional.interpolate(network(images), masks.shape[1:], mode="bilinear").max(1).indices
        cells = (masks * CLASSES + predicted).flatten()
        matrix += torch.bincount(cells, minlength=CLASSES**2)[: CLASSES**2].view(CLASSES, CLASSES)
    hits = matrix.diagonal()
    return 100 * (hits / (matrix.sum(0) + matrix.sum(1) - hits)).mean().item()


@torch.no_grad()
def profile(network):
    """GFLOPs, and the median of 100 passes in milliseconds."""
    image, times = torch.randn(1, 3, *SIZE, device=DEVICE), []
    gflops = flops(network, SIZE) / 1e9
    for _ in range(10 + 100):
        start = time.perf_counter()
        network(image)
        if DEVICE == "cuda":
            torch.cuda.synchronize()
        times.append(time.perf_counter() - start)
    return gflops, 1e3 * statistics.median(times[10:])


def trial(architecture, root, steps, seed):
    network = train(architecture, root, steps, seed)
    return miou(network, root), profile(network)[1]


def search(space, root, steps, seconds, seed):
    def objective(asked):
        values = {name: suggest(asked, name, distribution(parameter)) for name, parameter in space.dimensions.items()}
        try:
            return trial(space.draw(values).architecture, root, steps, seed)
        except Overrun:
            raise optuna.TrialPruned from None

    study = optuna.create_study(sampler=optuna.samplers.TPESampler(seed=seed), directions=["maximize", "minimize"])
    study.optimize(objective, timeout=seconds)
    return study


def suggest(asked, name, among):
    if isinstance(among, optuna.distributions.CategoricalDistribution):
        return asked.suggest_categorical(name, among.choices)
    method = asked.suggest_int if isinstance(among.low, int) else asked.suggest_float
    return method(name, among.low, among.high, step=among.step)
