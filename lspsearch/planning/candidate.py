"""One network with all that decides its training, and the checks that it can be trained that way."""

from dataclasses import dataclass, replace
from typing import Any

from lspsearch.config.node import Node
from lspsearch.config.settings import Size
from lspsearch.space.architecture import Architecture
from lspsearch.space.space import Values
from lspsearch.training.recipe import TrainingSettings

SIZE = "data.size"
"""The name under which an image size stands among the parameters. No user's parameter has a dot."""


@dataclass(frozen=True)
class Candidate:
    architecture: Architecture
    size: Size
    training: TrainingSettings
    seed: int
    parameters: Values
    """Those that had an effect."""
    choices: Values
    """All that the sampler chose."""

    @property
    def identity(self) -> tuple[str, str]:
        return self.architecture.digest, str(self.size)

    @property
    def crop(self) -> Size:
        return self.training.crop_for(self.size)

    def later(self, seeds: int) -> Candidate:
        return replace(self, seed=self.seed + seeds)

    def trained_with(self, **changes: Any) -> Candidate:
        return replace(self, training=self.training.model_copy(update=changes))

    def frozen_stages(self, base: Candidate) -> int:
        """How many stages it takes from the trunk, which is made from `base`."""
        stages = self.training.trunk_stages
        return len(base.architecture.stages) - 1 if stages is None else stages


def check_crop(training: TrainingSettings, size: Size, node: Node) -> Size:
    crop = training.crop_for(size)
    if crop.height > size.height or crop.width > size.width:
        raise node.error(f"{crop} does not fit inside data.size, {size}")
    return crop


def check_training(candidate: Candidate, base: Candidate, training: Node, name: str) -> None:
    """Refuses auxiliary losses and trunks that do not fit the network. `training` is the section to blame."""
    stages, weights = candidate.architecture.stages, candidate.training.aux_loss
    if len(weights) > len(stages):
        raise training.at("aux_loss").error(f"has {len(weights)} weights, and {name} has only {len(stages)} stages")
    if candidate.training.protocol != "trunk":
        return
    frozen, trunk = candidate.frozen_stages(base), base.architecture
    own = candidate.architecture
    shapes = [list(network.skeleton(0).values()) for network in (own, trunk)]
    parts = {
        "stem": own.stem == trunk.stem,
        "head": (own.head, own.attention) == (trunk.head, trunk.attention),
        "width or stride-2 block": shapes[0] == shapes[1],
    }
    if part := next((part for part, same in parts.items() if not same), None):
        raise training.at("protocol").error(
            f"networks that share a trunk may differ only in their stride-1 blocks, and {name} has another {part}"
        )
    if differing := [n for n in range(frozen) if stages[n : n + 1] != trunk.stages[n : n + 1]]:
        raise training.at("protocol").error(
            f"the trunk freezes {frozen} stages, and {name} differs in stage {differing[0] + 1}. "
            f"Set training.trunk_stages to {differing[0]}."
        )
    if not any(block.stride == 1 for stage in stages[frozen:] for block in stage.blocks):
        raise training.at("protocol").error(f"the trunk leaves {name} no stride-1 block to train")
