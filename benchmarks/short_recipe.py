"""What each part of the short recipe adds, at 200 steps: python -m benchmarks.short_recipe CAMVID_FOLDER"""

import json
import sys
import tempfile

import lspsearch
from lspsearch.cli.printing import table
from lspsearch.reporting.tables import verdicts

VARIANTS = {
    "no IoU loss": {"training.iou_loss": 0},
    "no weight decay": {"training.weight_decay": 0},
    "no class weights": {"training.class_balance": 0},
    "no delay": {"training.delay": 0},
    "sgd": {"training.recipe": "sgd"},
}


def main(camvid):
    with tempfile.TemporaryDirectory() as folder:
        changes = [f"data.path={camvid}", f"storage={folder}/results.db", "space=lightseg-cpu", "search=", "baselines="]
        # The recipe was chosen on other seeds.
        results = lspsearch.run("camvid", [*changes, "seed=3", f"ablation.variants={json.dumps(VARIANTS)}"])
    table(*verdicts(results.ablation))
    print(json.dumps({"ratios": {row.variant: round(row.miou / results.trials[-1].miou, 3) for row in results.trials}}))


if __name__ == "__main__":
    main(sys.argv[1])
