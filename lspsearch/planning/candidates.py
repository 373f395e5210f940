"""The networks that a search may try, each at an image size."""

import itertools
import random
from contextlib import suppress
from dataclasses import replace
from pathlib import Path

from lspsearch.config.node import Node
from lspsearch.config.settings import Size, parse_size
from lspsearch.errors import UserError
from lspsearch.planning.candidate import SIZE, Candidate, check_crop, check_training
from lspsearch.planning.config import StudyFile
from lspsearch.space.architecture import Architecture
from lspsearch.space.parameters import Parameter
from lspsearch.space.resolve import Draw, Overrun
from lspsearch.space.space import Space, Values, check_reach, combinations

MAX_GRID = 100_000


class Candidates:
    """Making one checks the space and the baselines against the study's other settings."""

    def __init__(self, study: StudyFile) -> None:
        settings, root = study.settings, study.root
        assert settings.search
        self.space, self.training, self.search = study.space(), settings.training, settings.search
        self.seed, self.section = settings.seed, root.at("training")
        self.sizes = sorted(set(settings.data.size))
        self.dimensions = dict(self.space.dimensions)
        if len(self.sizes) > 1:
            if settings.profile.input:
                raise root.at("profile", "input").error("cannot be set while data.size is searched")
            node = root.at("data", "size")
            self.dimensions[SIZE] = Parameter({str(size): node for size in self.sizes}, str(self.sizes[0]))
        for size in self.sizes:
            self.space.check_crop(check_crop(self.training, size, root.at("training", "crop")))
        self._check_search(root.at("search"))
        draws = [draw for draw in self.space.survey if draw]
        with suppress(Overrun):
            draws.insert(0, self.space.draw({}))
        self.base = self._candidate(draws[0], self.sizes[0])
        for draw in draws:
            check_training(self._candidate(draw, self.sizes[0]), self.base, self.section, "a network in the space")
        self.baselines: dict[str, Candidate] = {}
        for node in root.at("baselines").value or []:
            draw, name = Space.load(node).draw({}), Path(str(node.value)).stem
            for size in self.sizes:
                check_reach(draw.reach, settings.training.crop_for(size), f" in the baseline named at {node.place}")
                label = name if len(self.sizes) == 1 else f"{name} at {size}"
                if label in self.baselines:
                    raise node.error(f"there is already a baseline named '{name}'")
                self.baselines[label] = self._candidate(draw, size)
                check_training(self.baselines[label], self.base, self.section, f"the baseline {name}")

    @property
    def architectures(self) -> list[Architecture]:
        """The baselines', and a sample of the space's in which every value occurs."""
        drawn = [draw.architecture for draw in self.space.survey if draw]
        return drawn + [one.architecture for one in self.baselines.values()]

    def get(self, choices: Values) -> Candidate | None:
        """None if a window overruns its stage, or for an illegal combination too rare for the space's check to meet."""
        size = parse_size(choices.get(SIZE, self.sizes[0]))
        try:
            draw = self.space.draw(choices)
            check_reach(draw.reach, self.training.crop_for(size))
            check_training(candidate := self._candidate(draw, size), self.base, self.section, "")
        except UserError:
            return None
        searched = {SIZE: choices[SIZE]} if SIZE in choices else {}
        parameters = {name: value for name, value in draw.parameters.items() if name in self.dimensions}
        return replace(candidate, parameters=parameters | searched, choices=choices)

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

    def _candidate(self, draw: Draw, size: Size) -> Candidate:
        return Candidate(draw.architecture, size, self.training, self.seed, {}, {})

    def _check_search(self, node: Node) -> None:
        search = self.search
        if search.sampler != "grid" and not (search.trials or search.time):
            raise node.error("needs a budget: trials, time or both")
        if search.sampler == "grid" and combinations(self.dimensions) > MAX_GRID:
            raise node.at("sampler").error(
                f"this space has more combinations than a grid's limit of {MAX_GRID:,}. Use another sampler."
            )
