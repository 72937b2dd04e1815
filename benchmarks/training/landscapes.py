"""Generated landscapes for training: what the few labelled surveys lack, in great variety.

Canal towns, terraces, suburbs, works, fields and woods, with railways, divided roads and
roundabouts. Each is painted at 0.5 m and then surveyed.
"""

import numpy as np
import shapely
from PIL import Image, ImageDraw
from scipy import ndimage

from benchmarks.training.layouts import Layout, beside, lay_out, wander
from benchmarks.training.scenes import Scene

SIZE, CELL = 256.0, 0.5
SIDE = round(SIZE / CELL)
# The chance of each use of a block, in each kind of place.
USES = ("terrace", "houses", "works", "field", "wood", "lawn")
PLACES = {
    "canals": (0.9, 0.03, 0.02, 0, 0, 0.05),
    "city": (0.75, 0.05, 0.12, 0, 0.02, 0.06),
    "suburb": (0.08, 0.7, 0.08, 0.04, 0.05, 0.05),
    "works": (0.05, 0.1, 0.65, 0.1, 0.05, 0.05),
    "country": (0, 0.15, 0.03, 0.55, 0.25, 0.02),
    "bare": (0, 0, 0, 0, 0, 1),
}
SHARES = (0.14, 0.2, 0.27, 0.1, 0.17, 0.12)


class Canvas:
    """Layers to paint: the ground's brightness and relief, what stands on it, leaves and water."""

    LAYERS = ("light", "relief", "height", "roof", "canopy", "water")

    def __init__(self):
        self.images = {name: Image.new("F", (SIDE, SIDE)) for name in self.LAYERS}
        self.pens = {name: ImageDraw.Draw(image) for name, image in self.images.items()}

    def polygon(self, corners, **values):
        pixels = (np.asarray(corners) / CELL).ravel().tolist()
        for name, value in values.items():
            self.pens[name].polygon(pixels, fill=float(value))

    def box(self, center, heading, length, width, **values):
        corners = center + heading * (np.array([1, 1, -1, -1]) * length / 2)
        corners = corners + 1j * heading * (np.array([1, -1, -1, 1]) * width / 2)
        self.polygon(np.column_stack([corners.real, corners.imag]), **values)

    def strip(self, line, width, cap="round", **values):
        """Painted in pieces, since a ring's outline would fill its island."""
        places = shapely.get_coordinates(line)
        for start in range(0, len(places) - 1, 4):
            piece = shapely.LineString(places[max(start - 1, 0) : start + 5])
            outline = piece.buffer(width / 2, quad_segs=3, cap_style=cap)
            if outline.geom_type == "Polygon" and not outline.is_empty:
                self.polygon(shapely.get_coordinates(outline.exterior), **values)

    def tree(self, place, radius, height):
        box = np.array([place.real, place.imag] * 2) + radius * np.array([-1, -1, 1, 1])
        self.pens["canopy"].ellipse((box / CELL).tolist(), fill=float(height))

    def arrays(self):
        return {name: np.array(image) for name, image in self.images.items()}


def stations(line, spacing):
    """Places along a line, as complex numbers, each with the line's heading."""
    along = np.arange(spacing / 2, line.length - 0.5, spacing)
    here, ahead = (shapely.get_coordinates(line.interpolate(along + d)) @ (1, 1j) for d in (0, 0.5))
    return zip(here, (ahead - here) / np.maximum(abs(ahead - here), 1e-9), strict=True)


def noise(rng, metres):
    """A smooth random field of unit deviation."""
    coarse = rng.normal(size=(int(SIZE / metres) + 3,) * 2).astype(np.float32)
    return np.array(Image.fromarray(coarse).resize((SIDE, SIDE), Image.BICUBIC))


def mask_of(strips):
    canvas = Canvas()
    for line, width in strips:
        canvas.strip(line, width, light=1)
    return np.array(canvas.images["light"]) > 0


def make_landscape(seed: int) -> Scene:
    rng = np.random.default_rng([seed, 7])
    place = rng.choice(list(PLACES), p=SHARES)
    layout = lay_out(rng, SIZE, place)
    asphalt = rng.choice([rng.uniform(0.15, 0.55), rng.uniform(0.55, 0.9)], p=(0.8, 0.2))
    asphalt = min(asphalt, 0.6) if place in ("bare", "country") else asphalt
    if rng.random() < (0.25 if place == "country" else 0.08):
        asphalt = rng.uniform(0.8 if place == "country" else 1.3, 2)
    paving = asphalt * rng.uniform(0.9, 1.5) + rng.uniform(0, 0.3)
    sidewalk = rng.uniform(1, 4) if place in ("city", "canals") else rng.choice([0.2, 1.5, 2.5])
    if place == "city" and rng.random() < 0.4:
        sidewalk = rng.choice([0.1, rng.uniform(4, 8)])
    sidewalk *= place != "bare"
    corners = _corners(rng, layout, place)
    corridors = [(line, width + 2 * sidewalk) for line, width in layout.streets]
    corridors += [(line, width) for _, line, width in layout.barriers]
    reserved = [
        (line, width + 3 * abs(rise)) for line, width, rise in filter(None, [layout.earthwork])
    ]
    public = mask_of(corridors + reserved + [(at, wide + 2 * sidewalk) for at, wide in corners])
    corridors = corridors[: len(layout.streets)]
    blocks, count = ndimage.label(~public)
    uses = rng.choice(len(USES), count + 1, p=PLACES[place])
    layers = Canvas().arrays()
    layers["light"] += 1
    for use in np.unique(uses[1:]):
        canvas = Canvas()
        canvas.box(SIZE * (0.5 + 0.5j), 1, 2 * SIZE, 2 * SIZE, light=1)
        _FILLERS[USES[use]](rng, canvas, corridors, asphalt, paving, layout)
        inside = (uses[blocks] == use) & ~public
        # Crowns hang over the street.
        crowns = ndimage.maximum_filter(inside, 13) if USES[use] != "lawn" else inside
        for name, values in canvas.arrays().items():
            layers[name] = np.where(crowns if name == "canopy" else inside, values, layers[name])
    canvas = Canvas()
    paths = _pave(rng, canvas, layout, corners, asphalt, paving, sidewalk, place)
    for name, values in canvas.arrays().items():
        layers[name] = np.where(values != 0, values, layers[name])
    area = shapely.box(0, 0, SIZE, SIZE)
    terrain = _shape_land(rng, layers, layout, public, place)
    streets = layout.streets + layout.highway
    return Scene(*_survey(rng, layers, terrain, public, place), area, streets, paths)


def _corners(rng, layout, place):
    """Strips that widen the pavement: turning circles at dead ends, and rounded kerbs."""
    lines = [line for line, _ in layout.streets]
    flare, turning = rng.choice([0, 0, 1.5, 3]) * (place != "canals"), rng.random() < 0.5
    strips = []
    for line, width in layout.streets:
        for end in shapely.points(shapely.get_coordinates(line)[[0, -1]]):
            dot = shapely.LineString([(end.x, end.y), (end.x + 0.1, end.y)])
            met = [layout.streets[i][1] for i in np.flatnonzero(shapely.dwithin(lines, end, 1))]
            if len(met) > 1 and flare:
                strips.append((dot, np.hypot(*sorted(met)[-2:]) + 2 * flare))
            elif len(met) == 1 and turning and place in ("suburb", "works"):
                strips.append((dot, width + rng.uniform(6, 20)))
    return strips


def _shape_land(rng, layers, layout, public, place):
    """Hills, with streets that are level across, and an earthwork that they cross by bridges."""
    hills = rng.choice([0.05, 0.5, 2, 6]) * (place != "canals")
    rough = ~public * rng.uniform(0, 0.06) * (place != "bare")
    terrain = hills * noise(rng, 110) + rough * (noise(rng, 3) + (1 + hills) * noise(rng, 14))
    if layout.streets and place != "bare":
        middles = mask_of([(line, 0.6) for line, _ in layout.streets])
        gaps, nearest = ndimage.distance_transform_edt(~middles, CELL, return_indices=True)
        level = terrain[tuple(nearest)] - rng.uniform(0, 0.025) * np.minimum(gaps, 4)
        terrain += np.clip((rng.uniform(6, 10) - gaps) / 3, 0, 1) * (level - terrain)
    if layout.earthwork:
        line, width, rise = layout.earthwork
        crown = mask_of([(line, width)])
        # A viaduct or a trench has walls for banks.
        run = rng.choice([1.7, 1.7, 0.01]) * abs(rise)
        bank = np.clip(1 - ndimage.distance_transform_edt(~crown, CELL) / run, 0, 1)
        if rng.random() < 0.4:
            bank *= np.clip(0.8 + 0.5 * noise(rng, 130), 0, 1)
        crossed = mask_of([(street, wide + 3) for street, wide in layout.streets])
        terrain += rise * bank * (~crossed | (crown & (rise > 0)))
    return terrain + ndimage.gaussian_filter(layers["relief"], 0.7)


def _scatter(rng, per_hectare):
    return rng.uniform(0, SIZE, (rng.poisson(per_hectare * SIZE**2 / 1e4), 2)) @ (1, 1j)


def _trees(rng, canvas, per_hectare):
    for place in _scatter(rng, per_hectare):
        canvas.tree(place, rng.uniform(1.5, 6), rng.uniform(4, 22))


def _frontages(corridors, spacing):
    """Places on the edges of the corridors, each with the direction away from the street."""
    for line, width in corridors:
        for place, heading in stations(line, spacing):
            for out in (1j * heading, -1j * heading):
                yield place + out * width / 2, out


def _terrace(rng, canvas, corridors, asphalt, paving, layout):
    heading, storeys = layout.heading, rng.uniform(7, 24)
    for place in _scatter(rng, rng.uniform(30, 120)):
        canvas.box(
            place, heading, *rng.uniform(4, 18, 2), light=rng.uniform(min(asphalt, 0.6), 1.2)
        )
    for place in _scatter(rng, rng.uniform(5, 70)):
        values = {"height": rng.uniform(2.5, 0.8 * storeys), "roof": rng.uniform(0.2, 1.3)}
        canvas.box(place, heading, *rng.uniform(3, 15, 2), **values)
    _trees(rng, canvas, rng.uniform(0, 25))
    front, depth, garden = rng.uniform(6, 16), rng.uniform(8, 16), rng.choice([0, 0, 0, 3])
    for place, out in _frontages(corridors, front):
        if rng.random() < 0.94:
            deep = depth * rng.uniform(0.8, 1.3)
            values = {"height": storeys * rng.uniform(0.7, 1.2), "roof": rng.uniform(0.2, 1.3)}
            canvas.box(place + out * (garden + deep / 2), out, deep, front + 1, canopy=0, **values)
    if rng.random() < 0.25:
        size = rng.uniform(20, 55, 2)
        canvas.box(rng.uniform(0, SIZE, 2) @ (1, 1j), heading, *size, light=paving, height=0)


def _houses(rng, canvas, corridors, asphalt, paving, layout):
    front, setback, fenced = rng.uniform(12, 30), rng.uniform(2, 14), rng.random()
    lots = list(_frontages(corridors, front))
    for place, out in lots:
        canvas.box(place + out * 18, out, 36, front, light=rng.uniform(0.75, 1.25))
        if rng.random() < fenced:
            fence = {"height": rng.uniform(1, 2.5), "roof": 0.7}
            canvas.box(place + out * (18 + 0.5j * front), out, 36, rng.uniform(0.3, 1.5), **fence)
            canvas.box(place + out * 0.7, out, rng.uniform(0.3, 1.2), front, **fence)
    for place, out in lots:
        drive = setback + rng.uniform(2, 14)
        light = rng.choice([asphalt, paving, rng.uniform(0.3, 1.2)])
        middle = place + out * (drive / 2 + 0.33j * front)
        canvas.box(middle, out, drive + 2, rng.uniform(2.5, 5), light=light, height=0)
        if rng.random() < 0.4:
            canvas.box(middle, out, 4.3, 1.8, height=1.5, roof=rng.uniform(0.1, 1))
    _trees(rng, canvas, rng.uniform(3, 55))
    for place, out in lots:
        if rng.random() < 0.88:
            depth, wide = rng.uniform(7, 14), min(front * rng.uniform(0.5, 0.8), 18)
            values = {"height": rng.uniform(3, 9), "roof": rng.uniform(0.15, 1.3), "canopy": 0}
            middle = place + out * (setback + depth / 2 + rng.uniform(0, 3))
            canvas.box(middle, out, depth, wide, **values)
            canvas.box(middle + out * (rng.uniform(0, 12, 2) @ (1, 0.4j)), out, 5, 5, **values)


def _works(rng, canvas, corridors, asphalt, paving, layout):
    lots = [lot for lot in _frontages(corridors, rng.uniform(40, 70)) if rng.random() < 0.8]
    for place, out in lots:
        depth, wide, verge = rng.uniform(25, 60), rng.uniform(25, 60), rng.uniform(1, 8)
        middle = place + out * (verge + depth / 2)
        light = asphalt * rng.uniform(0.8, 1.6)
        canvas.box(middle, out, depth, wide, light=light, height=0)
        canvas.box(place + out * verge / 2, out, verge + 3, 6, light=light)
        parked = rng.uniform(0, 0.8)
        for row in np.arange(3, depth - 3, 8.5) - depth / 2:
            for bay in np.arange(2, wide - 2, 2.6) - wide / 2:
                if rng.random() < parked:
                    canvas.box(middle + out * (row + 1j * bay), out, 4.3, 1.8, height=1.5, roof=0.6)
    _trees(rng, canvas, rng.uniform(0, 12))
    for place, out in lots:
        if rng.random() < 0.65:
            depth, wide = rng.uniform(15, 65), rng.uniform(18, 55)
            values = {"height": rng.uniform(4, 14), "roof": rng.uniform(0.1, 1.4), "canopy": 0}
            canvas.box(place + out * (rng.uniform(5, 28) + depth / 2), out, depth, wide, **values)


def _field(rng, canvas, corridors, asphalt, paving, layout):
    for place in _scatter(rng, 3):
        heading = layout.heading * 1j ** rng.integers(4) * np.exp(1j * rng.normal(0, 0.1))
        length, wide, light = rng.uniform(80, 260), rng.uniform(12, 110), rng.uniform(0.5, 1.3)
        crop = rng.choice([0, 0, 0, rng.uniform(0.2, 2)])
        canvas.box(place, heading, length, wide, light=light, relief=0, height=crop, roof=light)
        if rng.random() < 0.3:
            for across in np.arange(0, wide, rng.uniform(3, 20)) - wide / 2:
                stripe = {"light": light * 0.8, "relief": -0.1, "height": 0}
                canvas.box(place + 1j * heading * across, heading, length, 1.5, **stripe)
        edge, kind = place + 0.5j * heading * wide, rng.random()
        if kind < 0.3:
            canvas.box(edge, heading, length, rng.uniform(2, 6), relief=-0.5, light=0.8, height=0)
            canvas.box(edge, heading, length, rng.uniform(1, 3), relief=-1.2, light=0.3)
        elif kind < 0.55:
            for along in np.arange(0, length, 3) - length / 2:
                canvas.tree(edge + heading * along, rng.uniform(1, 4), rng.uniform(2, 12))


def _wood(rng, canvas, corridors, asphalt, paving, layout):
    _trees(rng, canvas, rng.uniform(60, 330))


def _lawn(rng, canvas, corridors, asphalt, paving, layout):
    if rng.random() < 0.5:
        _trees(rng, canvas, rng.uniform(0, 25))


_FILLERS = dict(zip(USES, (_terrace, _houses, _works, _field, _wood, _lawn), strict=True))


def _pave(rng, canvas, layout: Layout, corners, asphalt, paving, sidewalk, place):
    """Gives the footpaths. Paints no exact zero, which stands for no paint."""
    kerb = rng.choice([1e-3, 0.08, 0.15], p=(0.7, 0.2, 0.1) if place == "bare" else None)
    verge = place not in ("city", "canals") and rng.random() < 0.5
    paths = []
    for start in _scatter(rng, 0.25 * (place in ("suburb", "country"))):
        paths.append(wander(rng, start, np.exp(7j * rng.random()), rng.uniform(60, 250), 2.5))
        canvas.strip(paths[-1], rng.uniform(0.8, 2.2), light=rng.uniform(min(asphalt, 0.6), 1.3))
    for line, width in layout.streets:
        if place == "country" and rng.random() < 0.4:
            canvas.strip(line, width + 6, relief=-0.6)
        canvas.strip(line, width + 2 * sidewalk, light=1 if verge else paving, relief=1e-3)
    for kind, line, width in layout.barriers:
        if kind == "water":
            canvas.strip(line, width, water=1, relief=-rng.uniform(0.8, 3), light=0.1)
        elif kind == "belt":
            canvas.strip(line, rng.uniform(1, 4), light=0.4, relief=-rng.uniform(0.01, 1.5))
            for at, heading in stations(line, rng.uniform(1.5, 5)):
                aside = 1j * heading * rng.uniform(-0.5, 0.5) * width
                canvas.tree(at + aside, rng.uniform(2, 6), rng.uniform(5, 20))
        elif kind == "highway":
            for lane, wide in layout.highway:
                canvas.strip(lane, wide, light=asphalt * rng.uniform(0.8, 1.2), relief=0.1)
                canvas.strip(beside(lane, wide / 2 + 0.5), 0.3, height=0.7, roof=0.8)
        else:
            for at, heading in stations(line, 50) if rng.random() < 0.6 else ():
                canvas.box(at, heading, 0.4, width + 2, height=7, roof=0.3)
            canvas.strip(line, width, light=rng.uniform(0.3, 0.9), relief=rng.uniform(0.2, 0.9))
            for offset in np.arange(2.3, width - 1, 4.2) - width / 2:
                for rail in (-0.75, 0.75):
                    canvas.strip(beside(line, offset + rail), 0.3, light=0.2, height=0.2, roof=0.2)
    for line, width in layout.streets:
        canvas.strip(line, width + min(sidewalk, 1.5), water=-1, relief=1e-3, height=1e-3)
    for line, width in corners + layout.streets:
        light = asphalt * rng.uniform(0.8, 1.3)
        canvas.strip(line, width, light=light, relief=-kerb)
        if rng.random() < 0.25 and width > 6:
            canvas.strip(line, 0.3, light=light * 1.8)
    if place == "bare":
        return paths
    crossings = shapely.union_all([line for line, _ in layout.streets]) if layout.streets else None
    ends = shapely.boundary(shapely.get_parts(crossings)) if crossings else []
    forks = shapely.get_coordinates(ends) @ (1, 1j)
    for line, width in layout.streets:
        parked = rng.choice([0.02, 0.2, 0.8]) if place != "country" and width > 4.5 else 0.01
        avenue, crown = rng.random() < 0.3, rng.uniform(2, 7)
        for at, heading in stations(line, 5.5):
            for out in (1j * heading, -1j * heading):
                if abs(forks - at).min(initial=99) > 8 and rng.random() < parked:
                    car = at + out * (width / 2 + (sidewalk > 2.2) * 1.5 - 0.8)
                    canvas.box(car, heading, 4.3, 1.8, height=1.5, roof=rng.uniform(0.1, 1))
                if avenue and rng.random() < 0.55:
                    canvas.tree(at + out * (width / 2 + 1), crown, rng.uniform(2, 2.8) * crown + 2)
    return paths


def _survey(rng, layers, terrain, public, place):
    plain = place == "bare" and rng.random() < 0.7
    grain = np.where(public, 0.04, rng.uniform(0.03, 0.2)) * (not plain)
    light = layers["light"] * np.exp(grain * (noise(rng, 2.5) + noise(rng, 12)))
    solid = layers["height"] > 2.4
    pitch = np.minimum(ndimage.distance_transform_cdt(solid) * CELL, 5) * rng.choice([0, 0.4, 0.9])
    crowns = ndimage.gaussian_filter(layers["canopy"], 1.5) + noise(rng, 2) * 0.7

    density = np.exp(rng.uniform(np.log(0.25), np.log(7)))
    side = round(SIZE * density**0.5)
    jitter = rng.choice([0.6, 1, 3]) * rng.uniform(-0.5, 0.5, (2, side * side))
    x, y = ((np.indices((side, side)).reshape(2, -1) + 0.5 + jitter) * SIZE / side) % SIZE
    cell = np.minimum(y / CELL, SIDE - 1).astype(int) * SIDE + (x / CELL).astype(int) % SIDE
    height = (layers["height"] + pitch).take(cell)
    light = np.where(height > 0.3, layers["roof"].take(cell), light.take(cell))
    crown = np.where(layers["canopy"].take(cell) > 0, crowns.take(cell), 0)
    shaded = crown > height + 1
    leaves = shaded & (rng.random(len(x)) < rng.uniform(0.25, 0.92))
    light[shaded] *= rng.uniform(0.4, 1) * rng.uniform(0.5, 1.2, shaded.sum())
    height[leaves] = crown[leaves] * (1 - 0.8 * rng.random(leaves.sum()) ** 2)
    light[leaves] = rng.uniform(0.2, 1) * rng.uniform(0.1, 1.2, leaves.sum())
    z = terrain.take(cell) + height + rng.normal(0, rng.uniform(0.01, 0.06), len(x))
    light *= rng.lognormal(0, rng.uniform(0.04, 0.25), len(x))
    kept = (layers["water"].take(cell) <= 0) | (rng.random(len(x)) < rng.choice([0, 0.03, 0.5]))
    kept |= leaves
    brightness = (light * 1000).astype(np.float32)
    return *(values[kept] for values in (x, y, z, brightness)), np.zeros(kept.sum(), np.uint16)
