"""How likely an edge is to be a real street."""

from pipeline.streets.graph import Edge
from pipeline.streets.layers import Layers


def confidence_of(edge: Edge, layers: Layers) -> float:
    return 0.5 + layers.strength(edge) / 2
