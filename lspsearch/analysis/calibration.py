"""Whether a short training can be trusted, from its scores and those of a long one."""

from dataclasses import asdict, dataclass

import numpy as np

from lspsearch.analysis.agreement import Agreement, agreement, kendall_among, near_pairs
from lspsearch.analysis.blocked import Blocked, detectable

ENOUGH = 0.65
_SEEDS = (3, 5, 10)


@dataclass(frozen=True)
class Tried:
    """One way to train."""

    steps: int
    protocol: str
    own: bool
    """Whether it is the study's."""
    set: list[str]
    """The assignments that choose it."""
    seconds: float
    """For each network, on one worker, with its share of a trunk."""
    miou: list[float]
    """Of each network, on the first seed."""


@dataclass(frozen=True)
class Option(Agreement, Tried):
    noise_sd: float
    detectable: dict[int, float]
    """By the number of seeds."""
    kendall_near: float | None


@dataclass(frozen=True)
class Reference:
    architecture: str
    parameters: dict[str, object]
    gflops: float
    miou: list[float]
    """After each of its two long trainings."""


@dataclass(frozen=True)
class Calibration:
    noise_sd: float
    kendall: float
    """Both of the study's own settings."""
    options: list[Option]
    recommended: Option | None
    enough: float
    gflops: Agreement
    gflops_kendall_near: float | None
    near_pairs: int
    reference: Agreement
    """Of the long training with itself, on another seed."""
    reference_noise_sd: float
    comparisons: int
    reference_steps: int
    reference_size: str
    networks: list[Reference]
    remarks: list[str]


def assess(tried: Tried, repeats: np.ndarray, networks: list[Reference], comparisons: int, family: int) -> Option:
    """`repeats` has a row for some of the networks, and a column for each seed."""
    gflops, truth = _columns(networks)
    scores, sd = np.array(tried.miou), Blocked(repeats).sd
    return Option(
        **asdict(tried),
        **asdict(agreement(scores, truth)),
        noise_sd=sd,
        detectable={seeds: detectable(sd * 2**0.5, seeds, comparisons + 1, family) for seeds in _SEEDS},
        kendall_near=kendall_among(near_pairs(gflops), scores, truth),
    )


def conclude(
    options: list[Option], networks: list[Reference], comparisons: int, steps: int, size: str, remarks: list[str]
) -> Calibration:
    gflops, truth = _columns(networks)
    alone, near = agreement(gflops, truth), near_pairs(gflops)
    good = [one for one in options if one.kendall >= ENOUGH and one.kendall > alone.kendall and one.kendall_low > 0]
    long = np.array([network.miou for network in networks])
    own = next(option for option in options if option.own)
    return Calibration(
        noise_sd=own.noise_sd,
        kendall=own.kendall,
        options=options,
        recommended=min(good, key=lambda option: option.seconds, default=None),
        enough=ENOUGH,
        gflops=alone,
        gflops_kendall_near=kendall_among(near, gflops, truth),
        near_pairs=int(near.sum()),
        reference=agreement(long[:, 0], long[:, 1]),
        reference_noise_sd=Blocked(long).sd,
        comparisons=comparisons,
        reference_steps=steps,
        reference_size=size,
        networks=networks,
        remarks=remarks,
    )


def _columns(networks: list[Reference]) -> tuple[np.ndarray, np.ndarray]:
    return np.array([network.gflops for network in networks]), np.mean([network.miou for network in networks], 1)
