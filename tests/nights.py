"""A nightly job in a folder, over a town whose tiles can be surveyed again."""

import json
import shutil
import sqlite3
import sys
from contextlib import closing
from pathlib import Path

import laspy
import numpy as np
import shapely

from pipeline.outputs import SITE_FILES
from pipeline.outputs.changes import with_changes
from pipeline.town import write_town
from pipeline.town.furnish import GRASS
from pipeline.town.town import ORIGIN, make_town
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


def streets_of(seed=3, size=300, shift=SHIFT):
    """The streets well inside a town that start at a T or a cross, as lines and widths."""
    corner = ORIGIN + shift * (1 + 1j)
    town, found = make_town(seed, size), []
    starts = {junction.id for junction in town.junctions if len(junction.arms) < 5}
    for street in town.streets:
        places = np.column_stack([street.path.real, street.path.imag])
        if street.source in starts and places.min() > 20 and places.max() < size - 20:
            found.append(
                (shapely.LineString(np.add(places, (corner.real, corner.imag))), street.width)
            )
    return found


def rework(folder, shape, work, share=1.0):
    """Change the tiles within `shape`: "grass", "pave", "build", "plant" or "drop" their points.

    Grass and paving are only a `share` of the way there.
    """
    rng = np.random.default_rng(0)
    for path in sorted(folder.glob("*.la?")):
        tile = laspy.read(path)
        if not (inside := shapely.contains_xy(shape, np.array(tile.x), np.array(tile.y))).any():
            continue
        z, count = np.array(tile.z), inside.sum()
        ground = np.median(z[tile.classification == 2])
        if work == "drop":
            tile.points = tile.points[~inside]
        elif work in ("grass", "pave"):
            tone = (GRASS if work == "grass" else GRASS / 4) * rng.lognormal(0, 0.15, count)
            tile.intensity[inside] = (1 - share) * tile.intensity[inside] + share * tone
            z[inside], tile.classification[inside] = ground + rng.normal(0, 0.03, count), 2
        else:
            z[inside] = ground + (7 if work == "build" else 9 + 4 * np.sin(z[inside] * 1e3))
            tile.classification[inside] = 6 if work == "build" else 5
        if work != "drop":
            tile.z = z
        tile.write(path)


def fly_again(folder, seed):
    """A tenth of the points dropped, 5 cm of noise, and another scale of intensity."""
    rng = np.random.default_rng(seed)
    gain = rng.uniform(0.5, 2)
    for path in sorted(folder.glob("*.la?")):
        tile = laspy.read(path)
        tile.points = tile.points[rng.random(len(tile)) > 0.1]
        tile.xyz = tile.xyz + rng.normal(0, 0.05, (len(tile), 3))
        tile.intensity = tile.intensity * gain
        tile.write(path)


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

    def changes(self):
        """Each change's kind, as in "link vanished", with the change."""
        changes = self.read("changes.json")["changes"]
        return [(f"{change['subject']} {change['change']}", change) for change in changes]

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
    """The results, but for what depends on the past: changes, and a discovery's names."""
    contents = {name: (folder / name).read_bytes() for name in SITE_FILES}
    result = json.loads(contents["result.json"])
    if result["links"]:
        return {"result.json": without_names(result)}
    with closing(sqlite3.connect(":memory:")) as layers:
        layers.deserialize(contents["spokes.gpkg"])
        rows = [layers.execute(f"SELECT * FROM {name}").fetchall() for name in ("sites", "arms")]
    report = with_changes(contents["report.html"], None)
    return contents | {"spokes.gpkg": rows, "report.html": report}


def without_names(result):
    places = {site["id"]: (site["x"], site["y"]) for site in result["sites"]}
    links = [
        (
            sorted((places[link[end]], link[f"{end}_arm"]) for end in ("source", "target")),
            min(link["path"], link["path"][::-1]),
            link["length"],
            link["confidence"],
        )
        for link in result["links"]
    ]
    sites = sorted(json.dumps(site | {"id": ""}) for site in result["sites"])
    return result | {"sites": sites, "links": sorted(links)}


def snapshot(folder):
    return {path: path.read_bytes() for path in folder.rglob("*") if path.is_file()}
