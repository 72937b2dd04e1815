"""Remake the street model and the confidences, from the labels and from generated landscapes.

A model is first trained for each fold, without that fold's surveys. The confidences are fitted on
those models' maps of the surveys that they have not seen, and `benchmarks.streets` scores them.
Then the model that ships is trained on everything, for longer.
It takes about two and a quarter hours of one core, and 8 GB.
"""

import json
from functools import cache
from pathlib import Path

import torch

from benchmarks.measure import parser
from benchmarks.training.confidences import fit_confidences
from benchmarks.training.examples import generated_examples, real_examples
from benchmarks.training.scenes import FOLDS, fold_of, labelled_scenes
from benchmarks.training.unet import train
from pipeline.streets import confidence, model

FOLD_STEPS, STEPS = 5_000, 28_000
# The examples for each root of a kilometre of real street, and the generated ones.
REAL, GENERATED = 120, 1000


def main() -> None:
    options = parser(__doc__)
    options.add_argument("folder", type=Path, help="for the folds' models, and the scenes' stores")
    options.add_argument("--only", choices=["folds", "confidences", "model"], help="do one stage")
    given = options.parse_args()
    given.folder.mkdir(parents=True, exist_ok=True)
    # A quick run only tries the script, so it leaves the package's weights alone.
    scale, weights, confidences = 1.0, model.WEIGHTS, confidence.WEIGHTS
    if given.quick:
        scale, weights, confidences = 0.02, given.folder / "all.npz", given.folder / "all.json"
    torch.set_num_threads(1)

    @cache
    def examples(name: str) -> list:
        if name == "generated":
            return generated_examples(round(scale * GENERATED))
        return real_examples(name, scale * REAL)

    def run(names: list[str], steps: int, path: Path) -> None:
        real = [example for name in names for example in examples(name)]
        train(real, examples("generated"), round(scale * steps)).export(path)

    names = labelled_scenes()
    for fold in FOLDS if given.only in (None, "folds") else ():
        others = [name for name in names if fold_of(name) != fold]
        run(others, FOLD_STEPS, given.folder / f"{fold}.npz")
    if given.only in (None, "confidences"):
        confidences.write_text(json.dumps(fit_confidences(given.folder), indent=2) + "\n")
    if given.only in (None, "model"):
        run(names, STEPS, weights)


if __name__ == "__main__":
    main()
