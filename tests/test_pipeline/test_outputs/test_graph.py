import math

import matplotlib
import networkx as nx
import osmnx as ox
import pytest
from pyproj import Transformer

from tests.street_results import NAMES, make_link, make_result, make_site

matplotlib.use("agg")


def make_network(crs, unit_m, x, y):
    """A street up a hill from a to b, a longer way round, a spur to c, and a loop there."""

    def at(east, north):
        return x + east / unit_m, y + north / unit_m

    a, b, c = (make_site(name, *at(100 * i, 0), z=2.0 * i) for i, name in enumerate("abc"))
    links = [
        make_link(a, b, 0, 0, (), unit_m, gradient=0.02, width=6.0),
        make_link(b, a, 1, 1, [at(50, 120)], unit_m, bridge=True),
        make_link(b, c, 2, 0, (), unit_m),
        make_link(c, c, 1, 2, [at(230, 0), at(230, 40)], unit_m),
    ]
    return make_result([a, b, c], links, crs=crs, unit_m=unit_m)


@pytest.mark.parametrize("from_file", [False, True], ids=["memory", "file"])
@pytest.mark.parametrize(
    "frame",
    [("EPSG:2154", 1.0, 770555, 6277541), ("EPSG:2992", 0.3048, 636440, 849214), (None, 1.0, 5, 9)],
    ids=["metres", "feet", "no CRS"],
)
def test_osmnx_routes_measures_and_plots(tmp_path, frame, from_file):
    result = make_network(*frame)
    graph = result.to_networkx()
    if from_file:
        result.write(tmp_path)
        graph = ox.load_graphml(tmp_path / "spokes.graphml")
    ox.convert.validate_graph(graph)
    assert [graph.nodes[row]["site"] for row in range(3)] == list(result.sites.id)
    for ends, grade in (((0, 2), 0.02), ((2, 0), -0.02)):
        route = ox.routing.route_to_gdf(graph, ox.shortest_path(graph, *ends))
        assert route["length"].sum() == pytest.approx(200) and route.grade.sum() == grade
    for source, _, edge in graph.edges(data=True):
        assert edge["geometry"].coords[0] == (graph.nodes[source]["x"], graph.nodes[source]["y"])
    assert [bool(edge.get("bridge")) for edge in graph[0][1].values()] == [False, True]
    stats = ox.basic_stats(graph)
    assert (stats["street_segment_count"], stats["streets_per_node_counts"][3]) == (4, 2)
    assert stats["street_length_total"] == pytest.approx(580)
    assert stats["circuity_avg"] == pytest.approx(580 / 300, rel=0.01)
    figure, axes = ox.plot_graph(graph, show=False, close=True)
    assert len(axes.collections) == 2 and figure


def test_a_graph_in_feet_is_placed_in_degrees():
    graph = make_network("EPSG:2992", 0.3048, 636440, 849214).to_networkx()
    back = Transformer.from_crs(graph.graph["crs"], 2992, always_xy=True)
    assert (
        math.dist(back.transform(graph.nodes[0]["x"], graph.nodes[0]["y"]), (636440, 849214)) < 0.1
    )


def test_networkx_reads_any_name():
    result = make_result([make_site(name) for name in (*NAMES, "bell\a")])
    graph = nx.parse_graphml(result.render()["spokes.graphml"])
    assert [name for _, name in graph.nodes(data="site")] == [*NAMES, "bell\ufffd"]
