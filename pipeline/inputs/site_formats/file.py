"""Opening a sites file, whose format is told by its content."""

import csv
import re

import fsspec

from pipeline.errors import InputError
from pipeline.inputs.site_formats.entries import Entry, Fault
from pipeline.inputs.site_formats.features import read_geojson, read_geopackage
from pipeline.inputs.site_formats.table import read_table

MAX_FILE_BYTES = 256 << 20
_OPENING_CHARACTERS = 4096
_PADDED_LETTERS = re.compile(r"([^\0]\0){4}")
_GEOJSON_TYPE = re.compile(r'"type"\s*:\s*"Feature')


def read_entries(path: str) -> tuple[list[Entry], str | None]:
    """The file's entries, and its CRS if it has one of its own."""
    content = _read_bytes(path)
    try:
        if content.startswith(b"SQLite format 3\0"):
            return read_geopackage(content)
        if content.startswith((b"PK\3\4", b"\xd0\xcf\x11\xe0")):
            raise Fault("it is a workbook or an archive; save the sheet as CSV UTF-8.")
        text = content.decode("utf-8-sig")
        # UTF-16 without a byte order mark passes for UTF-8 with a null beside each letter.
        if _PADDED_LETTERS.search(text, 0, _OPENING_CHARACTERS):
            raise UnicodeError
        if text.lstrip().startswith("{"):
            return read_geojson(text)
        if _GEOJSON_TYPE.search(text, 0, _OPENING_CHARACTERS):
            raise Fault("it holds GeoJSON, but does not start with {; remove what comes before.")
        return read_table(text)
    except UnicodeError:
        fault = "it is not UTF-8 text; save it as CSV UTF-8, GeoJSON or GeoPackage."
    except csv.Error as error:
        fault = f"{error}; look for a quotation mark that is not closed."
    except Fault as error:
        fault = str(error)
    raise InputError(f"{path}: {fault}")


def _read_bytes(path: str) -> bytes:
    try:
        filesystem, inner = fsspec.core.url_to_fs(path)
        with filesystem.open(inner, "rb") as file:
            content = file.read(MAX_FILE_BYTES + 1)
    except FileNotFoundError:
        raise InputError(f"The sites file {path} does not exist; check its path.") from None
    # Each remote file system raises its own kinds of error.
    except Exception as error:
        cause = getattr(error, "strerror", None) or error
        raise InputError(f"Cannot read the sites file {path}: {cause}; check its path.") from error
    if len(content) > MAX_FILE_BYTES:
        raise InputError(f"The sites file {path} is over {MAX_FILE_BYTES >> 20} MB; split it.")
    return content
