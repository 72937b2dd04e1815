"""A nightly job in a folder, over a town whose tiles can be surveyed again."""

import json
import shutil
import sys
from pathlib import Path

import laspy

from pipeline.outputs import SITE_FILES
from pipeline.outputs.changes import with_changes
from pipeline.town import write_town
from tests.commands import run

COMMAND = [sys.executable, "-m", "pipeline.cli"]
# Moves the town onto a corner where four of discovery's blocks meet.
SHIFT = 350.0


def write_surveys(folder, size=300, density=3, tile_size=75):
    """Two towns on one ground, in `old` and `new`, and `sites.csv` with all their junctions."""
    rows = ["id,x,y"]
    for seed, name in enumerate(("old", "new"), 3):
        town = write_town(folder / name, seed=seed, size=size, density=density, tile_size=tile_size)
        rows += [f"{name}-{j.id},{j.x + SHIFT},{j.y + SHIFT}" for j in town.junctions]
        for path in (folder / name).iterdir():
            tile = laspy.read(path)
            tile.x, tile.y = tile.x + SHIFT, tile.y + SHIFT
            tile.write(path)
    (folder / "sites.csv").write_text("\n".join(rows))
    return folder


class NightlyJob:
    def __init__(self, folder, surveys, **settings):
        self.folder, self.surveys = Path(folder), surveys
        self.tiles, self.out = self.folder / "tiles", self.folder / "results"
        self.store, self.config = self.folder / "city.zarr", self.folder / "nightly.toml"
        shutil.copytree(surveys / "old", self.tiles)
        shutil.copy(surveys / "sites.csv", self.folder)
        self.settings = {
            "inputs": ["tiles"],
            "store": "city.zarr",
            "out": "results",
            "sites": "sites.csv",
        }
        self.configure(**settings)

    def configure(self, **changes):
        """A setting of None is left out."""
        self.settings = {k: v for k, v in (self.settings | changes).items() if v is not None}
        self.config.write_text(
            "".join(f"{k} = {json.dumps(v)}\n" for k, v in self.settings.items())
        )

    def deliver(self, survey, pattern="*.laz"):
        for path in (self.surveys / survey).glob(pattern):
            shutil.copy(path, self.tiles)

    def attempt(self, *options):
        return run("nightly", self.config, "--json", *options)

    def night(self, *options, status=0):
        """Run a night that must end with `status`, and give its summary."""
        self.outcome = self.attempt(*options)
        assert self.outcome.exit_code == status, self.outcome.stderr
        return json.loads(self.outcome.stdout)

    def read(self, name):
        return json.loads((self.out / name).read_bytes())

    def runs(self):
        return sorted(path.name for path in (self.out / "runs").iterdir())

    def results(self):
        return results_in(self.out)

    def from_scratch(self, *options):
        """The results of `mcda sites` or `mcda discover` on the tiles as they are now."""
        sites = self.settings.get("sites")
        command = ["sites", "--sites", self.folder / sites] if sites else ["discover"]
        outcome = run(*command, self.tiles, "--out", self.folder / "scratch", *options)
        assert outcome.exit_code in (0, 3), outcome.stderr
        return results_in(self.folder / "scratch")


def results_in(folder):
    """Every result file, but for the report's list of changes, which depends on the past."""
    contents = {name: (folder / name).read_bytes() for name in SITE_FILES}
    return contents | {"report.html": with_changes(contents["report.html"], None)}


def snapshot(folder):
    return {path: path.read_bytes() for path in folder.rglob("*") if path.is_file()}
