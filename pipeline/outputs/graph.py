"""The street network as OSMnx models one: numbered nodes, and an edge each way along a link."""

import re
from collections import Counter
from collections.abc import Iterator, Mapping
from html import escape
from itertools import islice
from typing import Any, NamedTuple

lazy import networkx
lazy import shapely

from pipeline.outputs.geojson import find_projection, horizontal_crs
from pipeline.outputs.layers import Point
from pipeline.results import Link, SitesResult

Attributes = dict[str, Any]

# OSMnx takes any CRS that is not projected for degrees, so a local grid is declared as one.
_LOCAL_GRID = (
    'PROJCS["Unknown local grid",GEOGCS["unknown",DATUM["unknown",'
    'SPHEROID["WGS 84",6378137,298.257223563]],PRIMEM["Greenwich",0],'
    'UNIT["degree",0.0174532925199433]],PROJECTION["Equirectangular"],UNIT["metre",1]]'
)
_NOT_IN_XML = re.compile("[\0-\x08\x0b\x0c\x0e-\x1f\ufffe\uffff]")


class _Graph(NamedTuple):
    """Node i is site i. An edge is its two nodes, its key, and its attributes."""

    attributes: Attributes
    nodes: list[Attributes]
    edges: list[tuple[int, int, int, Attributes]]


def to_networkx(result: SitesResult) -> networkx.MultiDiGraph:
    attributes, nodes, edges = _build(result)
    graph = networkx.MultiDiGraph(**attributes)
    graph.add_nodes_from(enumerate(nodes))
    for source, target, key, edge in edges:
        edge["geometry"] = shapely.LineString(edge["geometry"])
        graph.add_edge(source, target, key, **edge)
    return graph


def render_graphml(result: SitesResult) -> bytes:
    """The graph with every value as text, which is what `osmnx.load_graphml` needs.

    Written here because networkx's writer takes five times as long, and its import 0.2 s.
    """
    attributes, nodes, edges = _build(result)
    for *_, edge in edges:
        edge["geometry"] = f"LINESTRING ({', '.join(f'{x} {y}' for x, y in edge['geometry'])})"
        # As text, "False" would count as true.
        edge |= {flag: edge[flag] or None for flag in ("bridge", "divided")}
    owners = {"graph": [attributes], "node": nodes, "edge": [edge for *_, edge in edges]}
    lines = [
        '<?xml version="1.0" encoding="UTF-8"?>',
        '<graphml xmlns="http://graphml.graphdrawing.org/xmlns">',
        *(
            f'<key id="{owner}.{name}" for="{owner}" attr.name="{name}" attr.type="string"/>'
            for owner, items in owners.items()
            for name in dict.fromkeys(name for item in items for name in item)
        ),
        f'<graph edgedefault="directed">{_data("graph", attributes)}',
        *(f'<node id="{number}">{_data("node", node)}</node>' for number, node in enumerate(nodes)),
        *(
            f'<edge source="{source}" target="{target}" id="{key}">{_data("edge", edge)}</edge>'
            for source, target, key, edge in edges
        ),
        "</graph></graphml>\n",
    ]
    return _NOT_IN_XML.sub("\ufffd", "\n".join(lines)).encode()


def _data(owner: str, attributes: Mapping[str, Any]) -> str:
    return "".join(
        f'<data key="{owner}.{name}">{escape(value) if type(value) is str else value}</data>'
        for name, value in attributes.items()
        if value is not None
    )


def _build(result: SitesResult) -> _Graph:
    crs, places = _place(result)
    streets = Counter(end for link in result.links for end in (link.source, link.target))
    nodes = [
        _known(
            site=site.id,
            x=x,
            y=y,
            elevation=site.z,
            street_count=streets[site.id],
            kind=site.kind,
            status=site.status,
            skew=site.skew,
        )
        for site, (x, y) in zip(result.sites, places, strict=False)
    ]
    numbers = {site.id: number for number, site in enumerate(result.sites)}
    edges = []
    parallel: Counter[tuple[int, int]] = Counter()
    for number, link in enumerate(result.links):
        path = list(islice(places, len(link.path)))
        source, target = numbers[link.source], numbers[link.target]
        for ends, is_reversed in (((source, target), False), ((target, source), True)):
            edges.append((*ends, parallel[ends], _edge(number, link, path, is_reversed)))
            parallel[ends] += 1
    return _Graph({"crs": crs, "simplified": True}, nodes, edges)


def _edge(number: int, link: Link, path: list[Point], is_reversed: bool) -> Attributes:
    grade = link.gradient and (-link.gradient if is_reversed else link.gradient)
    return _known(
        osmid=number,
        link=link.id or None,
        highway="road",  # OpenStreetMap's word for a street of unknown class
        oneway=False,
        reversed=is_reversed,
        length=float(link.length),
        width=link.width,
        grade=grade,
        grade_abs=grade and abs(grade),
        bridge=link.bridge,
        divided=link.divided,
        confidence=link.confidence,
        geometry=path[::-1] if is_reversed else path,
    )


def _known(**attributes: Any) -> Attributes:
    return {name: value for name, value in attributes.items() if value is not None}


def _place(result: SitesResult) -> tuple[str, Iterator[Point]]:
    """The graph's CRS, and in it the sites and then the links' vertices.

    OSMnx measures in metres or degrees only, so a CRS in another unit gives way to degrees.
    """
    places = [(site.x, site.y) for site in result.sites]
    places += [point for link in result.links for point in link.path]
    crs, projection = horizontal_crs(result.crs), find_projection(result.crs)
    if crs is None or projection is None:
        return _LOCAL_GRID, ((x * result.unit_m, y * result.unit_m) for x, y in places)
    if result.unit_m == 1:
        return crs.to_string(), ((float(x), float(y)) for x, y in places)
    degrees = projection.transform([x for x, _ in places], [y for _, y in places])
    return "EPSG:4326", ((round(x, 8), round(y, 8)) for x, y in zip(*degrees, strict=True))
