"""What a study says before it starts."""

from collections.abc import Iterator

from lspsearch.planning.kinds import AblationPlan, AnyPlan


def opening(plan: AnyPlan, verb: str) -> str:
    source, compute, recipe = plan.source, plan.compute, plan.recipe(plan.base)
    train, val = source.splits["train"], source.splits["val"]
    trunk = (
        f"{recipe.trunk_steps} steps a seed, then frozen but for the stride-1 blocks after stage {recipe.trunk_stages}"
    )
    return "\n".join(
        [
            f"{verb} {plan.study.name}",
            *_subjects(plan),
            f"  data      {source.format}, {len(train.pairs):,} train and {len(val.pairs):,} val images, "
            f"{len(source.classes)} classes, at {' or '.join(map(str, plan.caches))}",
            *(f"            {line}" for line in source.remarks()),
            f"  training  {recipe.steps} steps {'with' if recipe.flip else 'without'} flips, on "
            f"{compute.device} in {compute.precision}; workers: {plan.pool.trainers}, threads each: {compute.threads}",
            *([f"  trunk     {trunk}"] if recipe.protocol == "trunk" else []),
            f"  latency   {plan.bench}",
        ]
    )


def _subjects(plan: AnyPlan) -> Iterator[str]:
    if isinstance(plan, AblationPlan):
        design, _ = plan.design()
        seeds = f"on {design.seeds} seeds" if design.seeds else "by their costs alone"
        yield f"  ablation  {len(design.variants) - 1} against the baseline, {seeds}"
        yield from (f"            {remark}" for remark in design.remarks)
    elif never := ", ".join(plan.candidates.space.never_drawn()):
        yield f"  space     never drawn, since the window would overrun its stage: {never}"
