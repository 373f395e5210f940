"""The networks that a study may try, each at an image size."""

import itertools
import random
from dataclasses import dataclass
from pathlib import Path

from lspsearch.config.settings import Size, parse_size
from lspsearch.errors import UserError
from lspsearch.space.architecture import Architecture
from lspsearch.space.parameters import Parameter
from lspsearch.space.space import Space, Values, check_reach, combinations
from lspsearch.study.config import StudyFile

SIZE = "data.size"
"""The name under which a searched image size stands among the parameters. No user's parameter has a dot."""

MAX_GRID = 100_000


@dataclass(frozen=True)
class Candidate:
    architecture: Architecture
    size: Size
    parameters: Values
    """Those that had an effect."""
    choices: Values
    """All that the sampler chose."""

    @property
    def identity(self) -> tuple[str, str]:
        return self.architecture.digest, str(self.size)


class Candidates:
    """Making one checks the space and the baselines against the study's other settings."""

    def __init__(self, study: StudyFile) -> None:
        settings, root = study.settings, study.root
        self.space, self.training = study.space(), settings.training
        self.sizes = sorted(set(settings.data.size))
        self.dimensions = dict(self.space.dimensions)
        if len(self.sizes) > 1:
            if settings.profile.input:
                raise root.at("profile", "input").error("cannot be set while data.size is searched")
            node = root.at("data", "size")
            self.dimensions[SIZE] = Parameter({str(size): node for size in self.sizes}, str(self.sizes[0]))
        for size in self.sizes:
            crop = settings.training.crop_for(size)
            if crop.height > size.height or crop.width > size.width:
                raise root.at("training", "crop").error(f"{crop} does not fit inside data.size, {size}")
            self.space.check_crop(crop)
        self._check_search(study)
        self.baselines: dict[str, Candidate] = {}
        for node in root.at("baselines").value or []:
            draw, name = Space.load(node).draw({}), Path(str(node.value)).stem
            for size in self.sizes:
                check_reach(draw.reach, settings.training.crop_for(size), f" in the baseline named at {node.place}")
                label = name if len(self.sizes) == 1 else f"{name} at {size}"
                if label in self.baselines:
                    raise node.error(f"there is already a baseline named '{name}'")
                self.baselines[label] = Candidate(draw.architecture, size, {}, {})

    def get(self, choices: Values) -> Candidate | None:
        """None if a window overruns its stage, or for an illegal combination too rare for the space's check to meet."""
        size = parse_size(choices.get(SIZE, self.sizes[0]))
        try:
            draw = self.space.draw(choices)
            check_reach(draw.reach, self.training.crop_for(size))
        except UserError:
            return None
        searched = {SIZE: choices[SIZE]} if SIZE in choices else {}
        parameters = {name: value for name, value in draw.parameters.items() if name in self.dimensions}
        return Candidate(draw.architecture, size, parameters | searched, choices)

    def corners(self) -> list[Candidate]:
        """Every parameter at its lowest, then at its highest: most often the cheapest network and the dearest."""
        found: list[Candidate] = []
        for end in (0, -1):
            corner = {name: parameter.ordered[end] for name, parameter in self.dimensions.items()}
            # Where that overruns a window, the nearest legal network has one parameter at its other end.
            others = (corner | {name: parameter.ordered[-1 - end]} for name, parameter in self.dimensions.items())
            found += itertools.islice(filter(None, map(self.get, [corner, *others])), 1)
        return found

    def size(self) -> tuple[int, bool]:
        """How many there are, and whether that is exact."""
        networks, exact = self.space.size()
        return networks * len(self.sizes), exact

    def sample(self) -> list[Candidate]:
        """The space's fixed sample, spread over the sizes."""
        draws = [draw for draw in self.space.survey if draw]
        random.Random(0).shuffle(draws)
        defaults = {name: parameter.default for name, parameter in self.dimensions.items()}
        sizes = [{SIZE: str(size)} if SIZE in defaults else {} for size in self.sizes]
        found = (self.get(defaults | draw.parameters | sizes[i % len(sizes)]) for i, draw in enumerate(draws))
        return [candidate for candidate in found if candidate]

    def _check_search(self, study: StudyFile) -> None:
        search, node = study.settings.search, study.root.at("search")
        if search.sampler != "grid" and not (search.trials or search.time):
            raise node.error("needs a budget: trials, time or both")
        if search.sampler == "grid" and combinations(self.dimensions) > MAX_GRID:
            raise node.at("sampler").error(
                f"this space has more combinations than a grid's limit of {MAX_GRID:,}. Use tpe, nsga2, gp or random."
            )
