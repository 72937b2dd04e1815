"""What a column's heading means, in a cloud or in a list of sites."""

import re
import unicodedata
from collections.abc import Iterable

# In order of preference, as `word_of` spells them.
_SPELLINGS = {
    "x": "x easting east xcoord xcoordinate coordx posx positionx pointx",
    "y": "y northing north ycoord ycoordinate coordy posy positiony pointy",
    "z": "z elevation elev height altitude alt zcoord zcoordinate coordz posz positionz pointz",
    "longitude": "longitude lon long lng",
    "latitude": "latitude lat",
    "geometry": "geometry wkt geom thegeom",
    "intensity": "intensity",
    "classification": "classification class",
    "withheld": "withheld",
    "return_number": "returnnumber",
    "number_of_returns": "numberofreturns",
    "point_source_id": "pointsourceid",
    "gps_time": "gpstime",
    "red": "red diffusered",
    "green": "green diffusegreen",
    "blue": "blue diffuseblue",
    "survey": "scanangle scananglerank userdata nx ny nz normalx normaly normalz",
    "label": "id fid gid oid ogcfid objectid pointid rowid osmid index",
}
_MEANINGS = {word: meaning for meaning, words in _SPELLINGS.items() for word in words.split()}
_RANKS = {word: rank for rank, word in enumerate(_MEANINGS)}
# The names that pandas and Dask give to an index that they save.
_INDEX = re.compile(r"(indexlevel|unnamed)\d+|nulldaskindex")
_METRES_IN = {
    **dict.fromkeys(("m", "metre", "metres", "meter", "meters"), 1.0),
    **dict.fromkeys(("ft", "feet"), 0.3048),
    "ftus": 1200 / 3937,
}
POSITIONS = (("x", "y"), ("longitude", "latitude"), ("geometry",))
"""The sets of columns that can give a place, in order of preference."""


def split_heading(heading: str) -> tuple[str, str]:
    """A column's name and unit in lower case: "Site ID" is "site_id", and "X [m]" is "x" in "m"."""
    text = unicodedata.normalize("NFKC", heading).lower()
    name, _, unit = text.replace("[", "(").partition("(")
    return "_".join(re.findall(r"[^\W_]+", name)), unit.strip(" )]")


def word_of(heading: str) -> str:
    # CloudCompare writes scalar_Intensity.
    return re.sub("^scalar_|_", "", split_heading(heading)[0])


def meaning_of(heading: str) -> str | None:
    word = word_of(heading)
    return "label" if _INDEX.fullmatch(word) else _MEANINGS.get(word)


def metres_in(unit: str) -> float | None:
    return _METRES_IN.get(unit)


def find_places(headings: Iterable[str]) -> dict[str, int]:
    """The number of the column that best has each meaning."""
    words = [word_of(heading) for heading in headings]
    known = sorted((_RANKS[word], place) for place, word in enumerate(words) if word in _RANKS)
    places = {_MEANINGS[words[place]]: place for _, place in reversed(known)}
    # Alone, r may be a radius and b anything.
    if {"r", "g", "b"} <= set(words):
        places = {color: words.index(color[0]) for color in ("red", "green", "blue")} | places
    return places


def position_in(places: Iterable[str]) -> tuple[str, ...] | None:
    meanings = set(places)
    return next((position for position in POSITIONS if meanings.issuperset(position)), None)
