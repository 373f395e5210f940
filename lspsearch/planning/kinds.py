"""The plans of a search and of an ablation. The checks that need torch or the data come in the quickest order."""

from dataclasses import dataclass, replace
from functools import partial

from lspsearch.data.cache import prepare
from lspsearch.data.checking import check
from lspsearch.data.layouts import Layout
from lspsearch.executors.pool import Pool
from lspsearch.planning.candidate import Candidate
from lspsearch.planning.candidates import Candidates
from lspsearch.planning.config import SearchSettings, StudyFile
from lspsearch.planning.design import design_of
from lspsearch.planning.limits import Screen
from lspsearch.planning.plan import Plan
from lspsearch.planning.resources import batch_pixels, compute_for
from lspsearch.planning.variants import Variants
from lspsearch.profiling import latency
from lspsearch.progress import Progress
from lspsearch.storage.design import Design


@dataclass
class SearchPlan(Plan):
    search: SearchSettings
    candidates: Candidates
    screen: Screen
    small: Candidate
    """A network within the limits."""


@dataclass
class AblationPlan(Plan):
    asked: Variants

    def design(self) -> tuple[Design, list[Candidate]]:
        """Made anew each time, since its keys follow the threads and precision that a stored study had."""
        assert self.study.settings.ablation
        return design_of(self, self.asked, self.study.settings.ablation)


AnyPlan = SearchPlan | AblationPlan


def make_plan(
    study: StudyFile, asked: Candidates | Variants, layout: Layout, pool: Pool, resumed: bool, progress: Progress
) -> AnyPlan:
    settings, root, space = study.settings, study.root, asked.space.as_data()
    if isinstance(asked, Variants):
        # Results are keyed by content, so an ablation's parameters may gain values.
        space, extremes = {"network": space["network"]}, [cell.candidate for cell in asked.cells]
    else:
        extremes = [replace(asked.base, size=size) for size in asked.sizes]
    pixels = max(batch_pixels(candidate.training, candidate.size) for candidate in extremes)
    compute = pool.ask("train", partial(compute_for, settings.training, pixels, root.at("training")))
    bench = pool.ask("target", partial(latency.bench_for, settings.profile, root.at("profile")))
    if isinstance(asked, Candidates):
        # What cannot be met with two classes cannot be met with more, so it is refused before the data is read.
        Screen(study, asked, 2).small_network(bench, pool, resumed)
    source = check(layout, settings.data, root.at("data"), progress)
    common = (study, pool, space, asked.base, source, bench, compute, pixels)
    plan: AnyPlan
    if isinstance(asked, Variants):
        plan = AblationPlan(*common, {}, asked)
        plan.design()
    else:
        screen = Screen(study, asked, len(source.classes))
        plan = SearchPlan(*common, {}, asked.search, asked, screen, screen.small_network(bench, pool, resumed))
    plan.caches = {size: prepare(source, size, progress) for size in sorted({one.size for one in extremes})}
    return plan
