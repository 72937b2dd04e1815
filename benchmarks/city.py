"""A city of any size in a moment: one generated town's LAZ tiles, copied side by side."""

import math
import struct
from pathlib import Path

from pipeline.town import write_town

# Half a million points a tile, at 10 points/m².
TILE_METRES = 224
# Where a LAS header holds the offsets of x and y, and their maxima and minima.
_X_FIELDS, _Y_FIELDS = (155, 179, 187), (163, 195, 203)


class City:
    """`tiles` holds `n_tiles` files, and `sites` lists their junctions 2 m out of place."""

    def __init__(self, folder: Path, n_tiles: int, density: float = 10) -> None:
        self.tiles, self.sites = folder / "tiles", folder / "sites.csv"
        self._models = folder / "models"
        self._across = math.ceil(math.sqrt(n_tiles) / 2) * 2
        self._density = density
        town = self._write_model(0)
        west, south = town.bounds[:2]
        self.tiles.mkdir()
        rows = []
        for number in range(n_tiles):
            self.survey(number)
            quarter, (east, north) = self._place(number)
            rows += [
                f"{number}-{site.id},{site.x + east + 2},{site.y + north}\n"
                for site in town.junctions
                if ((site.x - west) // TILE_METRES, (site.y - south) // TILE_METRES) == quarter
            ]
        self.n_sites = len(rows)
        self.sites.write_text("".join(["id,x,y\n", *rows]))

    def survey(self, number: int, seed: int = 0) -> None:
        """Write a tile, as a part of the town with this seed."""
        if not (self._models / str(seed)).exists():
            self._write_model(seed)
        (column, row), shifts = self._place(number)
        content = bytearray((self._models / f"{seed}/tile_{column}_{row}.laz").read_bytes())
        for fields, shift in zip((_X_FIELDS, _Y_FIELDS), shifts, strict=True):
            for at in fields:
                struct.pack_into(
                    "<d", content, at, struct.unpack_from("<d", content, at)[0] + shift
                )
        (self.tiles / f"{number:05d}.laz").write_bytes(content)

    def write_config(self, name: str, discover: bool = False) -> Path:
        """A nightly configuration, with its own store and results in the folder `name`."""
        config = self.tiles.parent / name / "nightly.toml"
        config.parent.mkdir()
        sites = "" if discover else 'sites = "../sites.csv"\n'
        config.write_text(f'inputs = ["../tiles"]\nstore = "city.zarr"\nout = "results"\n{sites}')
        return config

    def _write_model(self, seed: int):
        folder = self._models / str(seed)
        size = 2 * TILE_METRES
        return write_town(
            folder, seed=seed, size=size, density=self._density, tile_size=TILE_METRES
        )

    def _place(self, number: int) -> tuple[tuple[int, int], tuple[int, int]]:
        """Which quarter of the town a tile shows, and how far that copy of the town is moved."""
        row, column = divmod(number, self._across)
        shifts = column // 2 * 2 * TILE_METRES, row // 2 * 2 * TILE_METRES
        return (column % 2, row % 2), shifts
