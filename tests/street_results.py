"""Small results, made by hand, for the tests of the outputs."""

import numpy as np

from pipeline.outputs.street_result import StreetResult
from pipeline.results import Arm, Link, Site, SitesResult
from pipeline.streets.findings import Findings
from pipeline.streets.street_map import (
    BLOCK_SIZE,
    BUILDING,
    NOTHING,
    SHADES,
    MapBlock,
    StreetMap,
    blocks_under,
)

NAMES = ['=HYPERLINK("x")', 'Straße, "7" <&>; DROP TABLE sites']


def make_site(name, x=0.0, y=0.0, confidence=0.9, bearings=(90.0, 180.0), **fields):
    arms = [Arm(bearing, 20.0, 6.0, confidence) for bearing in bearings]
    kind = ("none", "dead end", "corner", "T", "cross")[len(arms)]
    fields = {"status": "ok", "kind": kind, "radius": 20.0} | fields
    return Site(id=name, x=x, y=y, spokes=arms, **fields)


def make_link(source, target, source_arm=0, target_arm=0, via=(), unit_m=1.0, **fields):
    path = [(source.x, source.y), *via, (target.x, target.y)]
    return Link(
        id=f"{source.id}/{source_arm}",
        source=source.id,
        target=target.id,
        source_arm=source_arm,
        target_arm=target_arm,
        length=float(np.hypot(*np.diff(path, axis=0).T).sum() * unit_m),
        path=path,
        **fields,
    )


def make_map(box, buildings=(), shades=(SHADES, 256)):
    """Speckled ground in `box`, with a building in each of the boxes given."""
    rng, centers = np.random.default_rng(0), np.arange(BLOCK_SIZE) + 0.5
    blocks = []
    for block in blocks_under(box):
        codes = rng.integers(*shades, (len(centers),) * 2)
        x, y = centers + block.box()[0], centers[:, None] + block.box()[1]
        for west, south, east, north in buildings:
            codes[(west < x) & (x < east) & (south < y) & (y < north)] = BUILDING
        codes[(x < box[0]) | (x > box[2]) | (y < box[1]) | (y > box[3])] = NOTHING
        blocks.append(MapBlock.pack(block, 2.0, {"picture": codes}))
    return StreetMap(blocks)


def make_result(sites, links=(), street_map=None, inputs=(), change_report=None, **fields):
    fields = {"crs": "EPSG:2154", "unit_m": 1.0, "n_points": 9} | fields
    record = SitesResult(sites=sites, links=list(links), **fields)
    findings = Findings(
        sites=sites,
        links=record.links,
        profiles=[[14.0 * (i in (18, 36)) for i in range(72)] for _ in sites],
        street_map=street_map or StreetMap([]),
        warnings=[],
    )
    return StreetResult(
        record=record, findings=findings, inputs=inputs, change_report=change_report
    )


def make_pair(crs="EPSG:2154", unit_m=1.0, x=770555.5, y=6277541.5, **fields):
    """Two sites with awkward names, and a bridge between them."""
    first = make_site(NAMES[0], x, y, bearings=(0.0, 90.0), radius=30.0, z=12.5, skew=3.0)
    second = make_site(NAMES[1], x + 80, y, bearings=(), status="no_data", radius=25.0)
    measures = {"width": 6.5, "gradient": 0.02, "bridge": True, "confidence": 0.8}
    link = make_link(first, second, 1, 0, [(x + 40, y + 30)], unit_m, **measures)
    return make_result([first, second], [link], crs=crs, unit_m=unit_m, **fields)
