"""Generated lidar files, and the points that the archive gives back for them."""

import io
import json
import math
import struct
from contextlib import contextmanager

import laspy
import lazrs
import numpy as np
import pyproj

from pipeline.analysis.cloud import open_cloud
from pipeline.cluster import open_cluster
from pipeline.store.opening import open_archive
from tests.commands import run

EAST, NORTH = 500_000.0, 4_400_000.0
CRS = "EPSG:32617"
US_FOOT = 1200 / 3937
EVERYWHERE = (-math.inf, -math.inf, math.inf, math.inf)
FIELDS = {
    **dict.fromkeys("xyz", "f8"),
    "classification": "u1",
    "intensity": "u2",
    "withheld": "?",
    "return_number": "u1",
    "number_of_returns": "u1",
    "point_source_id": "u2",
}


def scatter(count, seed=0, east=EAST, north=NORTH, size=100.0):
    """Points on a centimetre grid in a square, with every attribute varied."""
    rng = np.random.default_rng(seed)
    points = np.zeros(count, list(FIELDS.items()))
    points["x"], points["y"] = (o + rng.uniform(0, size, count).round(2) for o in (east, north))
    points["z"] = rng.uniform(10, 40, count).round(2)
    points["classification"] = rng.choice([1, 2, 6, 17], count)
    points["intensity"], points["point_source_id"] = rng.integers(65536, size=(2, count))
    points["withheld"] = rng.random(count) < 0.05
    points["return_number"] = rng.integers(1, 4, count)
    points["number_of_returns"] = rng.integers(4, 8, count)
    return points


def along(points, bearing, width=8.0):
    """Which points lie on a street that leaves (EAST, NORTH) at this bearing."""
    turned = (points["y"] - NORTH + 1j * (points["x"] - EAST)) * np.exp(-1j * np.radians(bearing))
    return (turned.real > -width / 2) & (np.abs(turned.imag) < width / 2)


def junction(bearings=(20, 110, 290)):
    """Sloping ground about (EAST, NORTH), with dark streets at these bearings."""
    points = scatter(60_000, east=EAST - 70, north=NORTH - 70, size=140)
    is_street = np.any([along(points, bearing) for bearing in bearings], axis=0)
    noise = np.random.default_rng(1).lognormal(0, 0.1, len(points))
    points["intensity"] = np.where(is_street, 200, 1000) * noise
    points["z"] = (20 + 0.05 * (points["x"] - EAST)).round(2)
    points["classification"], points["withheld"], points["point_source_id"] = 2, False, 1
    points["return_number"] = points["number_of_returns"] = 1
    return points


def write_las(path, points, crs=CRS, point_format=1, scale=0.01, offset=None, vlrs=()):
    """The suffix decides the compression, and the point format the version."""
    version = "1.4" if point_format > 5 else "1.3" if point_format > 3 else "1.2"
    header = laspy.LasHeader(version=version, point_format=point_format)
    header.scales = np.broadcast_to(scale, 3).astype(float)
    corner = [np.floor(points[axis].min()) if len(points) else 0.0 for axis in "xyz"]
    header.offsets = np.array(corner if offset is None else offset, float)
    if crs:
        header.add_crs(pyproj.CRS(crs))
    header.vlrs.extend(vlrs)
    data = laspy.LasData(header, laspy.ScaleAwarePointRecord.zeros(len(points), header=header))
    for name in FIELDS if len(points) else ():
        setattr(data, name, np.ascontiguousarray(points[name]))
    path.parent.mkdir(parents=True, exist_ok=True)
    data.write(path)
    return path


def write_in_chunks(path, chunks, point_format=6):
    """A LAZ file whose chunks hold any number of points each, as the nodes of COPC do."""
    plain = laspy.read(write_las(path, np.concatenate(chunks), point_format=point_format))
    with laspy.open(path) as reader:
        fixed = reader.header.vlrs.get("LasZipVlr")[0].record_data
        head = path.read_bytes()[: reader.header.offset_to_point_data]
    vlr = lazrs.LazVlr.new_for_compression(point_format, 0, True)
    file = io.BytesIO()
    file.write(head.replace(fixed, vlr.record_data()))
    compressor = lazrs.LasZipCompressor(file, vlr)
    edges = np.cumsum([len(chunk) for chunk in chunks])[:-1]
    compressor.compress_chunks([part.tobytes() for part in np.split(plain.points.array, edges)])
    compressor.done()
    path.write_bytes(file.getvalue())
    return path


def geokeys(keys):
    entries = [word for key, value in keys.items() for word in (key, 0, 1, value)]
    data = struct.pack(f"<{4 + len(entries)}H", 1, 1, 0, len(keys), *entries)
    return laspy.VLR("LASF_Projection", 34735, record_data=data)


def patch(path, position, code, *values):
    """Overwrite bytes of a file with packed values."""
    with open(path, "r+b") as file:
        file.seek(position)
        file.write(struct.pack(code, *values))
    return path


def cut(path, size):
    """Keep the first `size` bytes, or with a negative size drop the last."""
    path.write_bytes(path.read_bytes()[:size])
    return path


@contextmanager
def opened(*inputs, **options):
    with open_cluster() as cluster, open_archive(inputs, cluster, **options) as archive:
        yield archive


def read_all(*inputs, **options):
    with opened(*inputs, **options) as archive:
        assert archive.skipped == []
        return archive.read_window(*EVERYWHERE)


def as_list(block):
    return [block]


def load_blocks(*inputs, **options):
    """All that `analyze` would be given, and the opened cloud."""
    with open_cluster() as cluster, open_cloud(inputs, cluster, **options) as found:
        return found.cloud.reduce(as_list, list.__add__), found


def load(*inputs, **options):
    """The rows that `analyze` would be given, and the warnings."""
    blocks, found = load_blocks(*inputs, **options)
    return np.concatenate([block.points for block in blocks]), found.warnings


def as_rows(points):
    """Records or `LidarPoints` as sorted rows, with the coordinates to a tenth of a millimetre."""
    get = points.__getitem__ if isinstance(points, np.ndarray) else points.__getattribute__
    rows = np.column_stack([get(name) for name in FIELDS]).round(4)
    return rows[np.lexsort(rows.T)]


def assert_same_points(actual, expected):
    np.testing.assert_array_equal(as_rows(actual), as_rows(expected))


def crop(points, box):
    x, y = points["x"], points["y"]
    return points[(x >= box[0]) & (y >= box[1]) & (x <= box[2]) & (y <= box[3])]


def check(*arguments):
    """The reports of `mcda check`."""
    return json.loads(run("check", *arguments, "--json").stdout)["files"]


def problems(*arguments):
    (report,) = check(*arguments)
    return "\n".join(report["problems"])
