"""What the inputs hold: the files to read, and those that cannot be."""

import os
from collections.abc import Iterable
from dataclasses import dataclass, field

from pipeline import files
from pipeline.errors import InputError
from pipeline.inputs.boxes import Box
from pipeline.inputs.suffixes import Kind
from pipeline.urls import redact
from pipeline.wording import name_some

Given = str | os.PathLike[str]


@dataclass(frozen=True, slots=True)
class Source:
    """A file of points. `location` may hold credentials; `name` and `origin` never do.

    `origin` is the input that led here. An `is_incidental` file is a table that lay among
    lidar tiles, and may well be something else. `prj` is the text of the `.prj` beside it, or the
    CRS that its catalog states, and `box` its bounds in that CRS if the catalog gives them.
    """

    name: str
    location: str
    origin: str
    kind: Kind
    status: files.Status
    is_incidental: bool = False
    prj: str | None = None
    box: Box | None = None


@dataclass
class Listing:
    """What the inputs hold.

    `missing` gives the reason for each input that led to nothing, and `unreachable` for each
    file or folder within an input that cannot be read. `found` names each input's files, `empty`
    the folders with no point file under them, and `unknown` the files of no known type.
    """

    sources: dict[str, Source] = field(default_factory=dict)
    found: dict[str, list[str]] = field(default_factory=dict)
    stores: list[str] = field(default_factory=list)
    missing: dict[str, str] = field(default_factory=dict)
    unreachable: dict[str, str] = field(default_factory=dict)
    empty: list[str] = field(default_factory=list)
    unknown: list[str] = field(default_factory=list)

    @property
    def warnings(self) -> list[str]:
        names = name_some(self.unknown, 12) if self.unknown else None
        return [f"passed over, as not tiles of a known type: {names}"] if names else []

    def require_inputs(self, excused: Iterable[str] = ()) -> None:
        for name in sorted(self.missing.keys() - set(excused)):
            raise InputError(f"Cannot read {name}: {self.missing[name]}.")

    def leave_out(self, given: Given) -> None:
        """Pass over a file that may lie among the inputs but is not points, as a sites file."""
        name = name_of(files.locate(given))
        self.sources.pop(name, None)
        self.unknown = [other for other in self.unknown if not f"{other}/".startswith(f"{name}/")]

    def only_store(self) -> str | None:
        """The store that is the input, if one is."""
        if self.stores and (self.sources or len(self.stores) > 1):
            raise InputError(
                f"{redact(self.stores[0])} is a store, and cannot be combined with other inputs; "
                "ingest all the files into one store."
            )
        return self.stores[0] if self.stores else None


def name_of(location: str) -> str:
    # A name that is not UTF-8 could be written to no manifest or result.
    return os.fsencode(redact(location)).decode(errors="backslashreplace")
