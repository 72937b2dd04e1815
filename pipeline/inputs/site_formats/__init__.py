"""Reading the entries of a sites file: CSV, GeoJSON or GeoPackage."""

from pipeline.inputs.site_formats.entries import LONGITUDE_LATITUDE, Entry
from pipeline.inputs.site_formats.file import read_entries

__all__ = ["LONGITUDE_LATITUDE", "Entry", "read_entries"]
