"""How likely an edge is to be a real street: a logistic regression on what the map shows of it.

`benchmarks/training` fits the weights, on maps of surveys that the street model had not seen.
"""

import json
import math
from functools import cache
from pathlib import Path

import numpy as np
from collections.abc import Sequence
from mcda.arrays import Floats
from pipeline.streets.graph import Edge, Exit
from pipeline.streets.layers import Layers

WEIGHTS = Path(__file__).with_name("belief.json")
# More length than this is no more evidence, and a site's window would not hold it.
_LONG = 60.0
# A wing or a fence is believed once it is this long, in metres.
_SHORTEST_STRUCTURE = 6.0


def confidence_of(edge: Edge, layers: Layers) -> float:
    """The chance that the edge is real, given what its ends meet now."""
    if layers.of_streets:
        weights = load_weights()
        odds = sum(weights[key] * value for key, value in features_of(edge, layers).items())
    else:
        odds = 4 * math.log(edge.length / _SHORTEST_STRUCTURE + 1e-9) if edge.loose_ends else 4
    return 1 / (1 + math.exp(-odds))


B = dict(apart=4.0, least=.25, share=.6)
def spoke_confidence(spoke: Floats, routes: Sequence[Floats], layers: Layers) -> float:
    """The chance that a spoke is a street other than those of the known `routes`."""
    own = spoke[2:]
    if routes and len(own):
        gaps = np.hypot(*(own[:, None] - np.vstack(routes)).T).min(axis=0)
        own = own[gaps > B["apart"]]
    if len(own) < max(B["share"] * (len(spoke) - 2), 2):
        return 0.0
    chances = np.sort(layers.street.at(own))
    return 1 / (1 + math.exp(-6 * (chances[len(chances) // 4] - B["least"])))


def features_of(edge: Edge, layers: Layers) -> dict[str, float]:
    loose = edge.loose_ends
    dead_ends = sum(not layers.is_open(end) for end in loose)
    shortness = math.log(_LONG / min(max(edge.length, 4.0), _LONG))
    if "weakest" not in edge.measures:
        edge.measures["weakest"] = float(layers.street.at(edge.path[1:-1]).min(initial=1))
        edge.measures["start"], edge.measures["end"] = layers.junction.at(edge.path[[0, -1]]) ** 0.5
        levels = layers.elevation.at(edge.path, 0)
        edge.measures["steps"] = min(float(abs(np.diff(levels, 2)).max(initial=0)), 2.0)
        edge.measures["void"] = min(float(layers.is_void(edge.path).mean()) * 8, 2.0)
        edge.measures["hidden"] = float((layers.raised.at(edge.path) > 2).mean())
        edge.measures["winding"] = min(edge.length / (np.hypot(*np.diff(edge.path[::4], axis=0).T).sum() + np.hypot(*(edge.path[-1]-edge.path[::4][-1]))+1e-6) - 1, .1) * 10
        edge.measures["width"] = math.log(max(layers.width.at(edge.path).mean(), 2) / 6)
    joined = [side for side in (0, 1) if len(edge.nodes[side].exits) > 1]
    onward = [_onward(Exit(edge, side), layers) for side in joined] or [0.0]
    company = [max(layers.strength(o.edge) for o in edge.nodes[side].exits if o != Exit(edge, side)) for side in joined] or [0.0]
    return {
        "constant": 1.0,
        "strength": layers.strength(edge),
        "weakest": edge.measures["weakest"],
        **{k: edge.measures[k] for k in ("steps", "void", "hidden", "winding")},
        "width": edge.measures["width"],
        "junction": min((edge.measures[("start", "end")[side]] for side in joined), default=0.0),
        "runs on": sum(onward),
        "company": min(company),
        "bypassed": not loose and _is_bypassed(edge),
        "shortness": shortness * (not loose),
        "dead ends": dead_ends,
        "short dead ends": dead_ends * shortness,
        "short open ends": (len(loose) - dead_ends) * shortness,
        "alone": len(loose) == 2,
    }


def _onward(leaving: Exit, layers: Layers) -> float:
    """The strength of the street that runs straight on, behind an exit."""
    heading = leaving.heading(16)
    others = leaving.back.target.exits
    return max(layers.strength(o.edge) * max(-heading @ o.heading(16) - 0.8, 0) * 5 for o in others)


def _is_bypassed(edge: Edge) -> bool:
    """Whether another way between its ends is not much longer."""
    start, end = edge.nodes
    left = {start: min(2 * edge.length + 30, 160)}
    waiting = [start]
    while waiting:
        node = waiting.pop()
        for leaving in node.exits:
            rest = left[node] - leaving.edge.length
            if leaving.edge is not edge and rest > left.get(leaving.target, 0):
                left[leaving.target] = rest
                waiting.append(leaving.target)
    return end in left


@cache
def load_weights() -> dict[str, float]:
    weights: dict[str, float] = json.loads(WEIGHTS.read_text())
    return weights
