"""Training examples: a window of a scene, flown again in some other way, with its targets."""

from dataclasses import replace

import numpy as np
import shapely
import shapely.affinity
from scipy.spatial import KDTree
from shapely.ops import substring

from benchmarks.training.landscapes import make_landscape
from benchmarks.training.scenes import Scene, load_scene
from pipeline.streets.cells import Cells
from pipeline.streets.rasters import draw_rasters
from pipeline.town import make_town

SIDE, MAP_CELL = 256, 2
TARGETS = ("street", "way", "junction", "width", "cos", "sin", "street weight", "labelled")
# Deviations of the Gaussians about a centre line and a junction, in metres.
LINE_SPREAD, JUNCTION_SPREAD = 2.2, 4.0
# Drives and tracks count a little against being streets.
OPTIONAL_WEIGHT = 0.15
# Seeds of generated towns below this are left to the tests and benchmarks.
FIRST_TOWN = 10_000
# A scene with only a site or two counts as this much street.
_LEAST_KM = 0.4
MOST_DENSITY, LEAST_DENSITY = 10.0, 0.22


def real_examples(name: str, per_root_km: float) -> list[tuple[np.ndarray, np.ndarray]]:
    """Large scenes give more examples, but not in proportion, since variety matters more."""
    scene = load_scene(name)
    rng = np.random.default_rng([*name.encode()])
    streets = shapely.MultiLineString([line for line, _ in scene.streets])
    kilometres = max(streets.length / 1000, _LEAST_KM)
    count = round(per_root_km * kilometres**0.5) if streets.length else 4
    streets = scene.area.boundary if streets.is_empty else streets
    examples = []
    while len(examples) < count:
        middle = shapely.get_coordinates(streets.interpolate(rng.random(), normalized=True))[0]
        middle = middle + rng.normal(0, min(40, scene.area.area**0.5 / 4), 2)
        if rng.random() < 0.15:
            middle = rng.uniform(*np.reshape(scene.area.bounds, (2, 2)))
        if shapely.contains_xy(scene.area, *middle) and (window := _turned(rng, scene, middle)):
            examples.append(_example(rng, _rebuilt(rng, window)))
    return examples


def generated_examples(count: int) -> list[tuple[np.ndarray, np.ndarray]]:
    examples = []
    for seed in range(count):
        rng = np.random.default_rng(seed)
        scene = make_landscape(seed) if seed % 14 else _town(rng, FIRST_TOWN + seed)
        examples.append(_example(rng, _rebuilt(rng, scene)))
    return examples


def _town(rng, seed):
    town = make_town(seed, SIDE, np.exp(rng.uniform(-1.2, 2)), hard=rng.random() < 0.7)
    points = town.points(*town.bounds)
    streets = [
        (shapely.LineString(np.column_stack([s.path.real, s.path.imag])).simplify(0.05), s.width)
        for s in town.streets
    ]
    x, y = points["x"] - town.bounds[0], points["y"] - town.bounds[1]
    brightness, lines = points["intensity"].astype(np.float32), np.zeros(len(x), np.uint16)
    return Scene(x, y, points["z"], brightness, lines, shapely.box(0, 0, SIDE, SIDE), streets)


def _turned(rng, scene, middle):
    """The window about `middle`: turned, scaled, thinned, tilted and with noisier brightness."""
    turn = np.exp(rng.uniform(-0.22, 0.22) + 2j * np.pi * rng.random())
    reach = SIDE * 0.71 / abs(turn)
    start, stop = np.searchsorted(scene.x, [middle[0] - reach, middle[0] + reach])
    rows = start + np.flatnonzero(abs(scene.y[start:stop] - middle[1]) < reach)
    native = len(scene.x) / (np.ptp(scene.x[[0, -1]]) * np.ptp(scene.y[::100]))
    density = min(native, MOST_DENSITY)
    if rng.random() < 0.45 and density > LEAST_DENSITY:
        density = np.exp(rng.uniform(np.log(LEAST_DENSITY), np.log(density)))
    rows = rows[rng.random(len(rows)) < density / native * rng.uniform(0.8, 1.1)]
    if len(rows) < 500:
        return None

    def move(places):
        moved = ((places - middle) @ (1, 1j)) * turn + SIDE * (0.5 + 0.5j)
        return np.column_stack([moved.real, moved.imag])

    x, y = move(np.column_stack([scene.x[rows], scene.y[rows]])).T
    z = scene.z[rows] * rng.uniform(0.75, 1.4) + rng.normal(0, rng.choice([0, 0.05]), len(x))
    if rng.random() < 0.35:
        z += rng.uniform(0, 7) * np.sin(x / rng.uniform(50, 150) + 6 * rng.random())
    brightness = scene.brightness[rows]
    spread = np.subtract(*np.quantile(brightness[::20], [0.75, 0.25]))
    brightness = brightness + rng.normal(0, spread * rng.choice([0, 0, 0.15, 0.4]), len(x))
    frame = shapely.box(-20, -20, SIDE + 20, SIDE + 20)
    streets = [(shapely.transform(line, move), w * abs(turn)) for line, w in scene.streets]
    optional = [shapely.transform(line, move) for line in scene.optional]
    return Scene(
        *(x, y, z, brightness.astype(np.float32), scene.lines[rows]),
        area=shapely.transform(scene.area, move),
        streets=[street for street in streets if street[0].intersects(frame)],
        optional=[line for line in optional if line.intersects(frame)],
    )


def _rebuilt(rng, scene):
    """Sometimes close a stretch of street, so that the model goes by what it sees there."""
    long = [i for i, (line, _) in enumerate(scene.streets) if line.length > 70]
    if not long or rng.random() > 0.4:
        return scene
    streets = list(scene.streets)
    line, width = streets.pop(rng.choice(long))
    is_built = rng.random() < 0.4
    length = rng.uniform(8, 45) if is_built else rng.uniform(30, 65)
    start = rng.uniform(1, line.length - length - 1)
    closed = substring(line, start, start + length)
    on, near = (
        shapely.contains_xy(closed.buffer(width / 2 + more, cap_style="flat"), scene.x, scene.y)
        for more in (rng.uniform(0.5, 10 if is_built else 3), 25)
    )
    others = shapely.MultiLineString([other for other, _ in streets])
    if on.sum() < 20 or others.dwithin(closed, 12 if is_built else 6):
        return scene
    z, brightness = scene.z.copy(), scene.brightness.copy()
    level = np.quantile(z[on], 0.3)
    verge = brightness[near & (abs(z - level) < 1.5)]
    if is_built:
        z[on] = np.maximum(z[on], level + rng.uniform(4, 12))
        if len(verge) > 50 and rng.random() < 0.7:
            roof = rng.uniform(0.15, 0.85) + rng.uniform(-0.15, 0.15, on.sum())
            brightness[on] = np.quantile(verge, roof)
    elif len(verge) > 50 and np.median(brightness[on]) < np.quantile(verge, 0.4):
        brightness[on] = rng.choice(verge[verge >= np.quantile(verge, 0.55)], on.sum())
    else:
        return scene
    ends = substring(line, 0, start), substring(line, start + length, line.length)
    streets += [(end, width) for end in ends]
    return replace(scene, z=z, brightness=brightness, streets=streets)


def _example(rng, scene):
    """The channels as int8, and the `TARGETS` as float16 with their kind first."""
    area, usable = scene.area, np.ones(len(scene.x), bool)
    if rng.random() < 0.3:
        # A survey may end anywhere.
        center, half = rng.uniform(0.25, 0.75, 2) * SIDE, rng.uniform(25, 130, 2)
        cut = shapely.box(*(center - half), *(center + half))
        cut = shapely.affinity.rotate(cut, rng.choice([0, rng.uniform(0, 90)]))
        inside = shapely.contains_xy(cut, scene.x, scene.y)
        if inside.sum() > 500 and area.intersects(cut.buffer(-15)):
            usable, area = inside, area & cut
    brightness, keep_sign, kind = scene.brightness, False, rng.random()
    if kind < 0.09:
        brightness = np.zeros_like(brightness)
    elif kind < 0.13:
        # As under a range of intensity that a user gives.
        limit = np.quantile(brightness[::10], rng.uniform(0.25, 0.5))
        brightness, keep_sign = (brightness > limit).astype(np.float32), True
    cells = Cells(0, 0, SIDE)
    x, y, z = map(np.ascontiguousarray, (scene.x, scene.y, scene.z))
    cells.add(cells.locate(x, y, 1.0, usable), z, brightness, scene.lines, 0)
    channels = draw_rasters(cells, keep_sign).channels
    return np.rint(channels * 127).astype(np.int8), _targets(scene, area)


def _targets(scene, area):
    side = SIDE // MAP_CELL
    places = (np.indices((side, side))[::-1].reshape(2, -1).T + 0.5) * MAP_CELL
    lines = [line for line, _ in scene.streets]
    gap, owner, heading = _nearest(lines, places)
    street = np.exp(-0.5 * (gap / LINE_SPREAD) ** 2)
    aside = _nearest(scene.optional, places)[0]
    way = np.maximum(street, np.exp(-0.5 * (aside / LINE_SPREAD) ** 2))
    junction = np.zeros(len(places))
    if forks := _forks(lines):
        junction = np.exp(-0.5 * (KDTree(forks).query(places)[0] / JUNCTION_SPREAD) ** 2)
    width = np.log(np.array([width for _, width in scene.streets] + [6.0])[owner])
    labelled = shapely.contains_xy(area, *places.T)
    weight = labelled * np.where((aside < 5) & (gap > 3.5), OPTIONAL_WEIGHT, 1)
    axis = heading**2
    targets = street, way, junction, width, axis.real, axis.imag, weight, labelled
    return np.reshape(targets, (-1, side, side)).astype(np.float16)


def _nearest(lines, places):
    """Each place's distance to a line, which line that is, and its heading there."""
    vertices, owners = shapely.get_coordinates(shapely.segmentize(lines, 0.5), return_index=True)
    steps = np.diff(vertices @ (1, 1j))
    inner = np.flatnonzero((np.diff(owners) == 0) & (abs(steps) > 0))
    middles = ((vertices[inner] + vertices[inner + 1]) / 2).reshape(-1, 2)
    gaps, nearest = KDTree(middles).query(places, distance_upper_bound=12)
    headings = np.append(steps[inner] / abs(steps[inner]), 0)
    return np.minimum(gaps, 99), np.append(owners[inner], -1)[nearest], headings[nearest]


def _forks(lines):
    """The places that three streets or more leave."""
    if len(lines) < 2:
        return []
    ends = shapely.get_coordinates(shapely.boundary(lines))
    crossings = shapely.get_coordinates(
        shapely.boundary(shapely.get_parts(shapely.union_all(lines)))
    )
    places = np.unique(np.vstack([ends, crossings]).round(1), axis=0)
    rings = shapely.boundary(shapely.buffer(shapely.points(places), 1.5, quad_segs=2))
    exits = shapely.get_num_geometries(shapely.intersection(rings, shapely.MultiLineString(lines)))
    return places[exits >= 3].tolist()
