"""Files inside zip and gzip. A zip counts as a folder: `tiles/east.zip/a.laz` is a location."""

import gzip
import io
import re
import tempfile
import zipfile
from collections.abc import Iterator
from contextlib import contextmanager
from functools import lru_cache
from typing import IO, Any
from urllib.parse import unquote

from pipeline import files
from pipeline.errors import cause_of
from pipeline.inputs.suffixes import is_gzip, suffix_of
from pipeline.urls import is_web, split_url

# Text and LAS shrink 3 to 10 times, and a run of zeros 1,000 times.
MAX_EXPANSION = 100
ANY_EXPANSION_BYTES = 64 << 20
MAX_MEMBERS = 100_000
NESTED = "it is an archive within an archive; unpack the outer one"
_BLOCK_BYTES = 1 << 20
_ZIP = re.compile(r"\.zip(?=/)", re.IGNORECASE)
_ENCRYPTED = 0x1


def split_zip(location: str) -> tuple[str, str] | None:
    """The zip that holds this location, and the name within it."""
    url = split_url(location)
    for suffix in _ZIP.finditer(url.place):
        if files.is_file(archive := url.at(url.place[: suffix.end()])):
            name = url.place[suffix.end() + 1 :]
            return archive, unquote(name) if is_web(location) else name
    return None


def is_packed(location: str) -> bool:
    return is_gzip(location) or split_zip(location) is not None


def zip_members(archive: str, status: files.Status | None = None) -> dict[str, files.Status]:
    """Each file of a zip, by its path within. Its stamp is the zip's own."""
    status = status or files.status(archive)
    members = _open_zip(archive, status)[1]
    return {name: files.Status(info.file_size, status.stamp) for name, info in members.items()}


def unpacked_blocks(location: str) -> Iterator[bytes]:
    """The content of any file, unpacked if it lies in a zip or is gzipped."""
    if inside := split_zip(location):
        return _zip_blocks(*inside)
    return _gzip_blocks(location) if is_gzip(location) else files.blocks(location)


def read_whole(location: str, limit: int) -> bytearray:
    """A small file, such as a `.prj` or a catalog."""
    data = bytearray()
    for block in unpacked_blocks(location):
        data += block
        if len(data) > limit:
            raise OSError(f"it is over the limit of {limit >> 20} MiB")
    return data


def read_text(location: str, limit: int) -> str:
    try:
        return read_whole(location, limit).decode("utf-8-sig")
    except UnicodeDecodeError:
        raise OSError("it is not UTF-8 text; save it as UTF-8") from None


def _zip_blocks(archive: str, name: str) -> Iterator[bytes]:
    opened, members = _open_zip(archive, files.status(archive))
    if (info := members.get(name)) is None:
        raise FileNotFoundError(name)
    if is_gzip(name) or suffix_of(name) == ".zip":
        raise OSError(NESTED)
    if info.flag_bits & _ENCRYPTED:
        raise OSError("it is encrypted; unpack it with its password")
    # `zipfile` expands the other methods that it knows without bound, whatever size is declared.
    if info.compress_type not in (zipfile.ZIP_STORED, zipfile.ZIP_DEFLATED):
        method = zipfile.compressor_names.get(info.compress_type, "an unknown method")  # type: ignore[attr-defined]
        raise OSError(f"it is packed by {method}, not deflate; unpack it")
    _limit_expansion(info.file_size, info.compress_size)
    with _explained("zip"), opened.open(info) as file:
        while block := file.read(_BLOCK_BYTES):
            yield block


def _gzip_blocks(location: str) -> Iterator[bytes]:
    # The size in a gzip's last bytes is modulo 4 GiB, and only that of its last part.
    packed, size = _Stream(files.blocks(location)), 0
    with _explained("gzip"), gzip.GzipFile(fileobj=packed) as file:
        while block := file.read(_BLOCK_BYTES):
            size += len(block)
            _limit_expansion(size, packed.consumed)
            yield block


# A zip of many tiles is asked for its directory several times a tile.
@lru_cache(maxsize=4)
def _open_settled_zip(archive: str, _stamp: object) -> tuple[zipfile.ZipFile, dict[str, Any]]:
    file = files.open_seekable(archive) or _downloaded(archive)
    size = file.seek(0, io.SEEK_END)
    with _explained("zip"):
        opened = zipfile.ZipFile(file)
    infos = [info for info in opened.infolist() if not info.filename.endswith(("/", "\\"))]
    if len(infos) > MAX_MEMBERS:
        raise OSError(f"it holds over {MAX_MEMBERS:,} files, which is the limit; unpack it")
    _limit_expansion(sum(info.file_size for info in infos), size)
    members = {_tidy_path(info.filename): info for info in infos}
    if len(members) < len(infos):
        raise OSError("it holds two files of one name; pack them again")
    return opened, members


def _open_zip(archive: str, status: files.Status) -> tuple[zipfile.ZipFile, dict[str, Any]]:
    return _open_settled_zip(archive, status.stamp or object())


def _tidy_path(name: str) -> str:
    return "/".join(step for step in re.split(r"[/\\]", name) if step not in ("", ".", ".."))


def _downloaded(location: str) -> IO[bytes]:
    copy = tempfile.TemporaryFile()  # noqa: SIM115
    copy.writelines(files.blocks(location))
    return copy


def _limit_expansion(size: int, packed_size: int) -> None:
    if size > max(MAX_EXPANSION * packed_size, ANY_EXPANSION_BYTES):
        raise OSError(
            f"it expands to over {MAX_EXPANSION} times its size, which is the limit; "
            "if you trust it, unpack it"
        )


@contextmanager
def _explained(container: str) -> Iterator[None]:
    try:
        yield
    # Damaged bytes raise anything. Other `OSError`s are the disk's or the network's.
    except Exception as error:
        if isinstance(error, OSError) and not isinstance(error, gzip.BadGzipFile):
            raise
        raise OSError(
            f"it is cut short, damaged or no {container} ({cause_of(error)}); fetch it again"
        ) from None


class _Stream(io.RawIOBase):
    """Blocks as a file that counts the bytes read from it."""

    def __init__(self, blocks: Iterator[bytes]) -> None:
        self._blocks, self._held, self.consumed = blocks, io.BytesIO(), 0

    def read(self, size: int = -1) -> bytes:
        data = self._held.read(size)
        if len(data) < size:
            self._held = io.BytesIO(data + next(self._blocks, b""))
            data = self._held.read(size)
        self.consumed += len(data)
        return data
