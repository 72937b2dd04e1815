"""A file's CRS and units, from its WKT and GeoTIFF keys or from the user.

pyproj is imported on use, since a night on which nothing has changed takes less time than that.
"""

import math
from collections.abc import Mapping
from functools import cache, lru_cache

from msgspec import Struct
from msgspec.structs import replace
lazy import pyproj

from pipeline.errors import UsageError

DEGREES = "its coordinates are in degrees"
GEOCENTRIC = "its coordinates are geocentric"
LONGITUDE_LATITUDE = "EPSG:4326"

_MODEL, _GEOGRAPHIC, _PROJECTED, _UNIT, _VERTICAL, _Z_UNIT = 1024, 2048, 3072, 3076, 4096, 4099
_GEOGRAPHIC_MODEL = 2
_USER_DEFINED = 32767
_ZONE_STEP = 1_000_000


class Reference(Struct, frozen=True, omit_defaults=True):
    """What a file says of its coordinates. `crs` is the horizontal CRS, as a code or as WKT.

    Units are in metres, and None when unknown. `unfit` says why the coordinates are not a plan.
    """

    crs: str | None = None
    title: str | None = None
    unit_m: float | None = None
    z_unit_m: float | None = None
    unfit: str | None = None


@lru_cache(maxsize=256)
def read_reference(
    wkt: str, geokeys: tuple[tuple[int, int], ...]
) -> tuple[Reference, tuple[str, ...]]:
    """The reference that a LAS file's records state, and what is wrong with them.

    WKT comes first. Otherwise the unit key outranks the CRS code's own unit, since suppliers
    write the code of a zone in metres beside coordinates in feet.
    """
    keys = dict(geokeys)
    problems = []
    z_unit_m = _z_unit(keys)
    unit = _linear_units().get(keys.get(_UNIT, 0))
    crs = _parse(wkt) if wkt else None
    if crs is None and (crs := _from_keys(keys)) is not None and crs.is_projected and unit:
        own = crs.axis_info[0]
        if not math.isclose(own.unit_conversion_factor, unit.conv_factor, rel_tol=1e-9):
            problems.append(
                f"its CRS code is in {own.unit_name} but its unit key says {unit.name}; "
                "the unit key is used"
            )
            # A compound code's heights keep their unit.
            z_unit_m = z_unit_m or _describe(crs).z_unit_m
            crs = _in_unit(_horizontal(crs).to_2d(), unit)
    if crs is not None:
        reference = _describe(crs)
    else:
        is_degrees = keys.get(_MODEL) == _GEOGRAPHIC_MODEL
        unit_m = unit.conv_factor if unit and not is_degrees else None
        reference = Reference(unit_m=unit_m, unfit=DEGREES if is_degrees else None)
        if wkt or keys.keys() & {_PROJECTED, _GEOGRAPHIC}:
            problems.append("its CRS record is user-defined or malformed, so the CRS is unresolved")
    return replace(reference, z_unit_m=reference.z_unit_m or z_unit_m), tuple(problems)


def given_reference(crs: str | None) -> Reference:
    """What `--crs` states."""
    if crs is None:
        return Reference()
    if not (reference := reference_of(crs)).crs:
        raise UsageError(f"--crs {crs[:80]!r} is not a known CRS; give a code such as EPSG:2154.")
    return reference


@lru_cache(maxsize=256)
def reference_of(text: str) -> Reference:
    """The reference of a code, of WKT in any dialect or of a PROJ string; empty if it is none."""
    crs = _parse(text.strip())
    return Reference() if crs is None else _describe(crs)


def with_zone_prefix(reference: Reference, easting: float) -> Reference | None:
    """The CRS in which `easting` begins with its zone's number, if it does and this one does not.

    German and Chinese surveys write 32500000 for an easting of 500000 in zone 32.
    """
    if not reference.crs or reference.unit_m != 1 or easting < 2 * _ZONE_STEP:
        return None
    crs = _prefixed(reference.crs, int(easting // _ZONE_STEP))
    return replace(crs, z_unit_m=reference.z_unit_m) if crs else None


@lru_cache(maxsize=256)
def _prefixed(name: str, zone: int) -> Reference | None:
    definition = pyproj.CRS(name).to_json_dict()
    conversion = definition.get("conversion", {})
    parameters = {parameter["name"]: parameter for parameter in conversion.get("parameters", ())}
    meridian, east = (
        parameters.get(n, {}) for n in ("Longitude of natural origin", "False easting")
    )
    if east.get("value") != _ZONE_STEP / 2 or "value" not in meridian:
        return None
    # The numbering of UTM, and of Gauss-Krüger zones of 6° and 3°.
    if meridian["value"] % 360 not in ((6 * zone - 183) % 360, 6 * zone - 3, 3 * zone):
        return None
    east["value"] += zone * _ZONE_STEP
    for part in (definition, conversion):
        part.pop("id", None)
        part["name"] += " with the zone's number"
    return _describe(pyproj.CRS.from_json_dict(definition))


def _parse(text: str) -> pyproj.CRS | None:
    try:
        crs = pyproj.CRS.from_user_input(text)
    except pyproj.exceptions.CRSError:
        return None
    horizontal = _horizontal(crs)
    # Some writers put a nameless local system where they know none.
    is_known = horizontal.is_projected or horizontal.is_geographic or horizontal.is_geocentric
    return crs if is_known else None


def _horizontal(crs: pyproj.CRS) -> pyproj.CRS:
    while crs.is_bound or crs.is_compound:
        crs = crs.source_crs if crs.is_bound and crs.source_crs else crs.sub_crs_list[0]
    return crs


def _from_keys(keys: Mapping[int, int]) -> pyproj.CRS | None:
    # In a projected model, the geographic key is only the projection's base.
    is_projected = _PROJECTED in keys or keys.get(_MODEL, _GEOGRAPHIC_MODEL) != _GEOGRAPHIC_MODEL
    code = keys.get(_PROJECTED if is_projected else _GEOGRAPHIC, 0)
    if keys.get(_MODEL) == _GEOGRAPHIC_MODEL and not 0 < code < _USER_DEFINED:
        code = keys.get(_GEOGRAPHIC, 0)
    return _parse(f"EPSG:{code}") if 0 < code < _USER_DEFINED else None


def _z_unit(keys: Mapping[int, int]) -> float | None:
    if unit := _linear_units().get(keys.get(_Z_UNIT, 0)):
        return unit.conv_factor
    try:
        vertical = pyproj.CRS.from_epsg(keys[_VERTICAL])
    except KeyError, pyproj.exceptions.CRSError:
        return None
    return vertical.axis_info[0].unit_conversion_factor if vertical.is_vertical else None


def _describe(crs: pyproj.CRS) -> Reference:
    heights = [axis.unit_conversion_factor for axis in crs.axis_info if axis.direction == "up"]
    z_unit_m = _standard_unit(heights[0]) if heights else None
    horizontal = _horizontal(crs).to_2d()
    authority = _epsg_code(horizontal)
    plan = crs.sub_crs_list[0] if crs.is_compound and not crs.is_bound else crs
    # Without a code, only the CRS's own TOWGS84 says where its datum lies.
    unlisted = plan.to_2d() if plan.is_bound else horizontal
    name = ":".join(authority) if authority else unlisted.to_wkt()
    title = name if authority else horizontal.name
    if horizontal.is_geographic:
        return Reference(name, title, None, z_unit_m, DEGREES)
    unit_m = _standard_unit(horizontal.axis_info[0].unit_conversion_factor)
    unfit = GEOCENTRIC if horizontal.is_geocentric else None
    return Reference(name, title, unit_m, z_unit_m, unfit)


def _epsg_code(crs: pyproj.CRS) -> tuple[str, str] | None:
    """In either order of the axes: a `.prj` has none, and PROJ then takes it for east first."""
    if code := crs.to_authority("EPSG", min_confidence=70):
        return code
    if [axis.direction for axis in crs.axis_info] != ["east", "north"]:
        return None
    definition = crs.to_json_dict()
    definition["coordinate_system"]["axis"].reverse()
    return pyproj.CRS.from_json_dict(definition).to_authority("EPSG", min_confidence=70)


def _standard_unit(metres: float) -> float:
    """One value for a unit, to however many digits a file spells it."""
    known = (unit.conv_factor for unit in _linear_units().values())
    return next((factor for factor in known if math.isclose(factor, metres, rel_tol=1e-9)), metres)


def _in_unit(crs: pyproj.CRS, unit: pyproj.database.Unit) -> pyproj.CRS:
    definition = crs.to_json_dict()
    definition.pop("id", None)
    definition["name"] += f" ({unit.name})"
    linear = {"type": "LinearUnit", "name": unit.name, "conversion_factor": unit.conv_factor}
    for axis in definition["coordinate_system"]["axis"]:
        axis["unit"] = linear
    return pyproj.CRS.from_json_dict(definition)


@cache
def _linear_units() -> dict[int, pyproj.database.Unit]:
    return {int(unit.code): unit for unit in pyproj.get_units_map("EPSG", "linear").values()}
