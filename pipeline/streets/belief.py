"""How likely an edge is to be a real street: a logistic regression on what the map shows of it.

`benchmarks/training` fits the weights, on maps of surveys that the street model had not seen.
"""

import json
import math
from functools import cache
from pathlib import Path

import numpy as np

from pipeline.streets.graph import Edge
from pipeline.streets.layers import Layers

WEIGHTS = Path(__file__).with_name("belief.json")
# More length than this is no more evidence, and a site's window would not hold it.
_LONG = 60.0
# A wing or a fence is believed once it is this long, in metres.
_SHORTEST_STRUCTURE = 6.0


def confidence_of(edge: Edge, layers: Layers) -> float:
    """The chance that the edge is real, given what its ends meet now."""
    name = f"confidence {[len(node.exits) == 1 for node in edge.nodes]}"
    if name not in edge.measures:
        if layers.of_streets:
            weights = load_weights()
            odds = sum(weights[key] * value for key, value in features_of(edge, layers).items())
        else:
            odds = 4 * math.log(edge.length / _SHORTEST_STRUCTURE + 1e-9) if edge.loose_ends else 4
        edge.measures[name] = 1 / (1 + math.exp(-odds))
    return edge.measures[name]


def features_of(edge: Edge, layers: Layers) -> dict[str, float]:
    loose = edge.loose_ends
    dead_ends = sum(not layers.is_open(end) for end in loose)
    shortness = math.log(_LONG / min(max(edge.length, 4.0), _LONG))
    forks = np.array([node.place for node in edge.nodes if len(node.exits) > 1]).reshape(-1, 2)
    junction = float(layers.junction.at(forks).min()) if len(forks) else 0.0
    return {
        "constant": 1.0,
        "strength": layers.strength(edge),
        "weakest": float(layers.street.at(edge.path[1:-1]).min(initial=1)),
        "junction": math.sqrt(junction),
        "shortness": shortness * (not loose),
        "dead ends": dead_ends,
        "short dead ends": dead_ends * shortness,
        "short open ends": (len(loose) - dead_ends) * shortness,
        "alone": len(loose) == 2,
    }


@cache
def load_weights() -> dict[str, float]:
    weights: dict[str, float] = json.loads(WEIGHTS.read_text())
    return weights
