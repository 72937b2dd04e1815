"""What a column's heading means, in a cloud or in a list of sites."""

import re
import unicodedata
from collections.abc import Iterable

# In order of preference, as `word_of` spells them.
_SPELLINGS = {
    "x": "x easting east xcoord xcoordinate coordx posx positionx pointx",
    "y": "y northing north ycoord ycoordinate coordy posy positiony pointy",
    "z": "z elevation elev height altitude alt zcoord zcoordinate coordz posz positionz pointz",
    "longitude": "longitude lon long lng londd longdd decimallongitude",
    "latitude": "latitude lat latdd decimallatitude",
    "geometry": "geometry wkt geom thegeom wktgeom",
    "intensity": "intensity intensities reflectance reflectivity",
    "classification": "classification class rawclassification",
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
# An identifier, or the name that pandas or Dask gives to an index that it saves.
_LABEL = re.compile(r".*_id|idx|(index_level|unnamed)(_\d+)+|null_dask_index")
_ROW_NUMBER = re.compile(r"(point|pt|row|record)?(no|nr|num|number|index|idx)?|level\d")
_METRES_IN = {
    **dict.fromkeys(("m", "metre", "metres", "meter", "meters"), 1.0),
    **dict.fromkeys(("ft", "feet", "foot"), 0.3048),
    **dict.fromkeys(("ftus", "usft", "footus", "ussurveyfoot", "ussurveyfeet"), 1200 / 3937),
    **{"km": 1000.0, "cm": 0.01, "mm": 0.001},
}
_PARTITIONS = ("classification", "return_number", "number_of_returns", "point_source_id")
POINT_ARRAYS = ("xyz", "points", "coordinates", "coords", "position", "positions", "vertices")
"""The names of an array, or a column of lists, that holds all of a point's coordinates."""
POSITIONS = (("x", "y"), ("longitude", "latitude"), ("geometry",))
"""The sets of columns that can give a place, in order of preference."""


def split_heading(heading: str) -> tuple[str, str]:
    """A column's name and unit in lower case: "Site ID" is "site_id", and "X [m]" is "x" in "m"."""
    text = unicodedata.normalize("NFKC", heading).lower()
    name, _, unit = text.replace("[", "(").partition("(")
    words = re.findall(r"[^\W_]+", name)
    if words[1:] and words[-1] in _METRES_IN and _MEANINGS.get("".join(words[:-1])) in [*"xyz"]:
        unit = words.pop()  # as in elevation_ft
    return "_".join(words), unit.strip(" )]")


def word_of(heading: str) -> str:
    # CloudCompare writes scalar_Intensity.
    return re.sub("^scalar_|_", "", split_heading(heading)[0])


def meaning_of(heading: str) -> str | None:
    is_label = _LABEL.fullmatch(split_heading(heading)[0])
    return _MEANINGS.get(word_of(heading), "label" if is_label else None)


def numbers_rows(heading: str) -> bool:
    """Whether a column beside x and y counts the points. Elsewhere, "row" or "NO" may measure."""
    return bool(heading and _ROW_NUMBER.fullmatch(word_of(heading)))


def metres_in(unit: str) -> float | None:
    return _METRES_IN.get(re.sub(r"[ _-]", "", unit))


def find_places(headings: Iterable[str]) -> dict[str, int]:
    """The number of the column that best has each meaning."""
    words = [word_of(heading) for heading in headings]
    known = sorted((_RANKS[word], place) for place, word in enumerate(words) if word in _RANKS)
    places = {_MEANINGS[words[place]]: place for _, place in reversed(known)}
    # Alone, r may be a radius and b anything. CloudCompare writes Rf for a fraction.
    for initials in (("r", "g", "b"), ("rf", "gf", "bf")):
        if set(initials) <= set(words):
            colors = zip(("red", "green", "blue"), map(words.index, initials), strict=True)
            places = dict(colors) | places
    if "z" in places and words[places["z"] + 1 :][:1] == ["i"]:
        places.setdefault("intensity", places["z"] + 1)
    return places


def partition_values(location: str, kind: str) -> dict[str, float]:
    """The lidar attributes that Parquet keeps in its folders' names, as in `classification=2/`."""
    folders = re.findall(r"/(\w+)=(\d+\.?\d*)(?=/)", location) if kind == "parquet" else []
    values = {meaning_of(name): float(value) for name, value in folders}
    return {name: values[name] for name in _PARTITIONS if name in values}


def position_in(places: Iterable[str]) -> tuple[str, ...] | None:
    meanings = set(places)
    return next((position for position in POSITIONS if meanings.issuperset(position)), None)
