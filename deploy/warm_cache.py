"""Compile the kernels by running each command once, so that no job pays for it."""

import subprocess
import tempfile
from pathlib import Path

import numpy as np

from pipeline.town import write_town


def main(folder: Path) -> None:
    def run(command: str, *arguments: str) -> None:
        subprocess.run(["mcda", command, *arguments, "--out", command], cwd=folder, check=True)

    junction = write_town(folder / "tiles", size=170, density=2).junctions[0]
    (folder / "sites.csv").write_text(f"id,x,y\na,{junction.x},{junction.y}\n")
    cloud = np.random.default_rng(0).normal(size=(4000, 3))
    cloud[400:, 0] *= 9
    cloud[:400, 1] += 60  # clutter, which has kernels of its own
    np.save(folder / "cloud.npy", cloud)
    run("discover", "tiles")
    run("sites", "tiles", "--sites", "sites.csv")
    run("analyze", "tiles")
    run("analyze", "cloud.npy", "--neighbors", "pynndescent")
    run("compare", "cloud.npy")


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as scratch:
        main(Path(scratch))
