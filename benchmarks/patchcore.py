"""anomalib's PatchCore with resnet18, given the good images of the draws of defects.py.

It needs anomalib, and so an environment of its own with torchvision.
"""

import argparse
import csv
from itertools import islice
from pathlib import Path

import numpy as np
import torch
from anomalib.models.image.patchcore.torch_model import PatchcoreModel
from defects import BUDGETS, GOOD, SEEDS, draws
from PIL import Image
from sklearn.metrics import roc_auc_score
from torchvision.transforms import v2

# These are anomalib's defaults.
CORESET = 0.1
PREPARE = v2.Compose(
    [
        v2.ToImage(),
        v2.Resize((256, 256)),
        v2.ToDtype(torch.float32, scale=True),
        v2.Normalize((0.485, 0.456, 0.406), (0.229, 0.224, 0.225)),
    ]
)


@torch.no_grad()
def scores(good: list[Path], tested: list[Path]) -> list[float]:
    def pixels(path: Path) -> torch.Tensor:
        return PREPARE(Image.open(path).convert("RGB"))[None]

    torch.manual_seed(0)
    model = PatchcoreModel(layers=["layer2", "layer3"], backbone="resnet18").train()
    for path in good:
        model(pixels(path))
    model.subsample_embedding(CORESET)
    model.eval()
    return [float(model(pixels(path)).pred_score) for path in tested]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("field", type=Path)
    parser.add_argument("--size", type=int, default=600)
    parser.add_argument("--draws", type=int, default=SEEDS)
    parser.add_argument("--labels", type=int, nargs="+", default=BUDGETS)
    arguments = parser.parse_args()
    root = arguments.field / "tiles"
    rows = list(csv.DictReader((root / "truth.csv").read_text().splitlines()))[: arguments.size]
    paths = np.array([root / row["image"] for row in rows])
    is_good = np.array([row["label"] == GOOD for row in rows])
    sites = np.array([row["site"] for row in rows])
    for count in arguments.labels:
        for some, test in islice(draws(sites, count, by_site=False), arguments.draws):
            auc = roc_auc_score(~is_good[test], scores(list(paths[some[is_good[some]]]), list(paths[test])))
            print(f"{count} labels, of which {is_good[some].sum()} are good: AUC {100 * auc:.1f}", flush=True)


if __name__ == "__main__":
    main()
