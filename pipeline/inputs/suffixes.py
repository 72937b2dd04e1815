"""What a file's name says that it holds."""

import posixpath
from typing import Literal

from pipeline.urls import redact

Kind = Literal["las", "text", "pts", "ply", "parquet", "npy", "zarr", "ept"]

KINDS: dict[str, Kind] = {
    **dict.fromkeys((".las", ".laz"), "las"),
    **dict.fromkeys((".csv", ".tsv", ".txt", ".xyz", ".asc"), "text"),
    **dict.fromkeys((".parquet", ".pq"), "parquet"),
    **dict.fromkeys((".pts", ".xyzi", ".xyzrgb"), "pts"),
    ".ply": "ply",
    ".npy": "npy",
}
_ARCHIVES = ".tar .tgz .tbz2 .txz .7z .rar .bz2 .xz .zst .lz4 .z .gz .zipx .z01 .001 .vpz"
_CLOUDS = (
    ".e57 .pcd .zlas .lasd .slpk .ptx .ptg .bpf .rcp .rcs .fls .fws .rxp .rdbx .zfs .pod .pnts "
    ".copc .qi .sbf .drc .3dp .xyzn"
)
_ARRAYS = ".npz .h5 .hdf5 .nc .feather .arrow"
UNREAD = {
    **dict.fromkeys(_ARCHIVES.split(), "it is an archive other than zip or gzip; unpack it"),
    **dict.fromkeys(_CLOUDS.split(), "its type is not known; convert it to LAZ, as PDAL can"),
    **dict.fromkeys(_ARRAYS.split(), "its type is not known; save it as Parquet or NPY"),
}
"""Why each kind of file that is likely to hold points is skipped."""
_COMPANIONS = (
    ".prj .wkt .qpj .lax .lasx .wdp .wdz .xml .json .yaml .yml .toml .ini .cfg .md .rst .log .pdf "
    ".doc .docx .rtf .odt .htm .html .css .js .png .jpg .jpeg .gif .svg .tif .tiff .tfw .jgw .ovr "
    ".aux .dbf .shx .cpg .sbn .sbx .qix .qml .qgs .qgz .md5 .sha1 .sha256 .crc .lock .py .sh .bat "
    ".jsonl"
)
_NOTES = ("readme", "license", "licence", "thumbs.db", "_metadata", "_common_metadata", "_success")


def suffix_of(location: str) -> str:
    """In lower case. That of `a.laz.gz` is `.laz`."""
    stem, suffix = posixpath.splitext(redact(location).lower())
    return posixpath.splitext(stem)[1] or suffix if suffix == ".gz" else suffix


def is_gzip(location: str) -> bool:
    return redact(location).lower().endswith(".gz")


def stem_of(name: str) -> str:
    """The name that a tile shares with its `.prj`."""
    return posixpath.splitext(name.lower().removesuffix(".gz"))[0]


def holds_no_points(name: str) -> bool:
    """Whether this is one of the files that come with tiles: indexes, notes, pictures."""
    return suffix_of(name) in _COMPANIONS.split() or name.lower() in _NOTES
