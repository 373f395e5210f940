"""What results mean, in words that the console and the report share."""

from collections import Counter
from collections.abc import Iterator, Sequence
from typing import TYPE_CHECKING

from lspsearch.analysis.rows import Ablation, Results, TrialRow
from lspsearch.analysis.trends import WORDS
from lspsearch.reporting.text import listed
from lspsearch.storage.design import MAX_SEEDS

if TYPE_CHECKING:
    from lspsearch.analysis.calibration import Calibration
    from lspsearch.analysis.comparison import Difference

TRUNK = "Scores marked trunk start from shared, frozen layers, and may rank differently from training from scratch."
COSTS = "The baseline has its own costs, and the others their changes."
EFFECTS = (
    "A main effect is averaged over the other factors. For two factors, the row shows the strongest case of one's "
    "effect changing with the other."
)
OBSERVATIONAL = (
    "Observational: the sampler chose these trials and changed many parameters at once, so this shows what went "
    "with a score, not what caused it. An ablation tests a parameter."
)


def about(results: Results) -> list[str]:
    said = _ablation(results.ablation) if results.ablation else _search(results)
    return [*said, *([TRUNK] if "trunk" in results.protocol else [])]


def _search(results: Results) -> Iterator[str]:
    front = [row for row in results.front if isinstance(row, TrialRow)]
    if confirmed := [row for row in front if row.confirmed]:
        ties = " Tied networks were not shown to differ in mIoU." if any(row.tied_with for row in confirmed) else ""
        yield f"The front was trained again on fresh seeds, and its scores come from those runs alone.{ties}"
    if waiting := [row.label for row in front if not row.confirmed]:
        which = (
            f"Not trained again on fresh seeds: {listed(waiting, 8)}" if confirmed else "The front had no fresh seeds"
        )
        yield (f"{which}. The best of many runs is flattered by luck, and gaps of a point or two of mIoU may be noise.")


def _ablation(ablation: Ablation) -> Iterator[str]:
    design = ablation.design
    if not design.seeds:
        yield "Nothing was trained: these are costs alone."
        return
    if ablation.noise_sd is None:
        yield "There are no verdicts until the baseline and a variant have three seeds."
        return
    counts = Counter(row.verdict for row in ablation.variants if row.verdict)
    tally = ", ".join(f"{counts[v]} {v}" for v in ("better", "worse", "equivalent", "undecided") if counts[v])
    yield (
        f"Against the baseline, on {ablation.seeds} seeds: {tally}. Equivalent means within {design.margin:g} mIoU. "
        "All intervals hold together with 95% confidence, also if you add seeds and look again."
    )
    noisiest = ", ".join(noise.name for noise in ablation.class_noise[:3] if noise.share > 0.1)
    source = f" The classes that carry the most of it: {noisiest}." if noisiest else ""
    yield f"Less what all variants on a seed share, a run's noise has an SD of {ablation.noise_sd:.2f} mIoU.{source}"
    if any((row.seeds_needed or 0) > MAX_SEEDS for row in ablation.variants):
        yield f"Some need over {MAX_SEEDS} seeds. Raise the margin, or train for longer to lower the noise."


def comparability(found: Sequence[Difference]) -> Iterator[str]:
    for measure, word in ({"miou": "mIoU"} | WORDS).items():
        if spoiling := [difference for difference in found if measure in difference.spoils]:
            topics = " and ".join(dict.fromkeys(difference.topic for difference in spoiling))
            settings = listed([difference.setting for difference in spoiling], 4)
            yield f"Not comparable in {word}: the studies differ in {topics} ({settings})."
    if not found:
        yield "The studies share their data, recipe and device, so they can be compared."


def calibration(found: Calibration) -> Iterator[str]:
    yield (
        f"Kendall is the rank agreement with two trainings of {found.reference_steps:,} steps at "
        f"{found.reference_size}, over {len(found.networks)} networks, of which {found.near_pairs} pairs have "
        "near-equal GFLOPs. '3 seeds show' is the smallest effect, in mIoU, that they find four times in five among "
        f"{found.comparisons} comparisons."
    )
    yield from found.remarks
    if best := found.recommended:
        change = "Your settings are that." if best.own else f"Use {' '.join(f'--set {one}' for one in best.set)}"
        yield f"The cheapest training that ranks well enough is {best.steps} steps, {best.protocol}. {change}"
    elif len(found.networks) < 5:
        yield "No training can be recommended, since fewer than five networks say nothing of ranking."
    else:
        advice = (
            "Nor does the long training agree with itself: these networks differ little against its noise."
            if found.reference.kendall < found.enough
            else "Train for longer."
        )
        yield (
            f"None ranks well enough, which takes a Kendall of {found.enough} or more, above that of GFLOPs alone and "
            f"with an interval above 0. {advice}"
        )
