"""What each part of the short recipe adds, at 200 steps: python -m benchmarks.short_recipe CAMVID_FOLDER"""

import json
import statistics
import sys
import tempfile

import lspsearch

SEEDS = (3, 4, 5)  # the recipe was chosen on seeds 0 to 2
CASES = {
    "short": [],
    "no IoU loss": ["training.iou_loss=0"],
    "no weight decay": ["training.weight_decay=0"],
    "no class weights": ["training.class_balance=0"],
    "sgd": ["training.recipe=sgd"],
}


def main(camvid):
    means = {}
    with tempfile.TemporaryDirectory() as folder:
        common = [f"data.path={camvid}", f"storage={folder}/results.db", "space=lightseg-cpu"]
        common += ["baselines=[regseg-cpu, dsnet-cpu]"]
        for case, changes in CASES.items():
            for seed in SEEDS:
                results = lspsearch.run("camvid", [*common, *changes, f"name={case} {seed}", f"seed={seed}"])
            rows = results.trials + results.baselines
            means[case] = statistics.fmean(row.miou for row in rows)
            print(f"{case:18}", *(f"{row.miou:.1f} (SD {row.miou_sd:.1f})" for row in rows), f"mean {means[case]:.1f}")
    print(json.dumps({"ratios": {case: round(mean / means["sgd"], 3) for case, mean in means.items()}}))


if __name__ == "__main__":
    main(sys.argv[1])
