"""From an ablation's cells to the distinct variants that are trained."""

from collections import defaultdict

from lspsearch.planning.candidate import Candidate
from lspsearch.planning.config import AblationSettings
from lspsearch.planning.plan import Plan
from lspsearch.planning.variants import Variants
from lspsearch.storage.design import Design, Variant


def design_of(plan: Plan, asked: Variants, settings: AblationSettings) -> tuple[Design, list[Candidate]]:
    """Cells are identical if their trainings would be stored under one key, however they were spelled."""
    node = plan.study.root.at("ablation")
    variants: dict[str, Variant] = {}
    candidates, varied = [], []
    twins: dict[str, list[str]] = defaultdict(list)
    for cell in asked.cells:
        link, candidate = plan.link(cell.candidate), cell.candidate
        if link.training in variants:
            twins[variants[link.training].name].append(cell.spelled)
        else:
            for other in variants.values():
                if other.link.protocol == link.protocol and abs(other.seed - candidate.seed) < settings.seeds:
                    raise node.error(
                        f"'{cell.name}' and '{other.name}' would share trainings: each takes {settings.seeds} seeds in "
                        f"a row, from {candidate.seed} and from {other.seed}. Space their seeds 100 apart."
                    )
            variants[link.training] = Variant(cell.name, link, candidate.seed, candidate.training.protocol)
            candidates.append(candidate)
        if cell.levels:
            varied.append((cell.levels, variants[link.training].name))
    remarks = [f"Identical to {name}, and not trained again: {'; '.join(same)}" for name, same in twins.items()]
    remarks += asked.illegal
    if len(variants) < 2:
        raise node.error("no variant differs from the baseline." + "".join(f"\n  {remark}" for remark in remarks))
    return Design(list(variants.values()), varied, settings.seeds, settings.margin, remarks), candidates
