"""How likely an edge or a spoke is to be a real street: logistic regressions on the map.

`benchmarks/training` fits the weights, on maps of surveys that the street model had not seen.
"""

import json
import math
from collections.abc import Sequence
from functools import cache
from pathlib import Path

import numpy as np

from mcda.arrays import Floats
from pipeline.streets.graph import Edge, Exit
from pipeline.streets.layers import Layers
from pipeline.streets.paths import across, turns
from pipeline.streets.rasters import STOREY
from pipeline.streets.street_map import UNSURVEYED

WEIGHTS = Path(__file__).with_name("confidence.json")
BELIEVED = 0.5
# In metres. An edge is short below the first, and more length than the second is no evidence.
_LONG, _VERY_LONG = 60.0, 200.0
# A ridge with another at these offsets is often a pavement, a verge or a ditch.
_BESIDE = np.array([-16.0, -13, -10, -7, 7, 10, 13, 16])
_CLEAR_OF_ENDS = 6
_FLANKS = np.array([-10.0, 10.0])
# A wing or a fence is believed once it is this long, in metres.
_SHORTEST_STRUCTURE = 6.0
# A spoke is a street of its own if this part of it lies this many metres from the others.
_OWN_SHARE, _APART = 0.6, 4.0
# Its outer half parts from them at this slope at least, which another carriageway does not.
_PARTING = 0.35

Features = dict[str, float]


@cache
def load_weights() -> dict[str, Features]:
    weights: dict[str, Features] = json.loads(WEIGHTS.read_text())
    return weights


def confidence_of(edge: Edge, layers: Layers) -> float:
    """The chance that the edge is real, given what its ends meet now."""
    if layers.of_streets:
        return 0.0 if _is_rim(edge, layers) else _chance("edge", edge_features(edge, layers))
    return 1 / (1 + (_SHORTEST_STRUCTURE / (edge.length + 1e-9)) ** 4) if edge.loose_ends else 1.0


def spoke_confidence(spoke: Floats, routes: Sequence[Floats], layers: Layers) -> float:
    """The chance that a spoke is a street other than those of the known `routes`."""
    own = spoke[2:]
    if routes and len(own):
        gaps = np.hypot(*(own[:, None] - np.vstack(routes)).T).min(axis=0)
        half = len(own) // 2
        if gaps[-1] - gaps[half] < _PARTING * math.dist(own[-1], own[half]):
            return 0.0
        own = own[gaps > _APART]
    if len(own) < max(_OWN_SHARE * (len(spoke) - 2), 2):
        return 0.0
    if layers.of_streets and layers.is_void(spoke).sum() > 1:
        return 0.0
    return _chance("spoke", spoke_features(own, layers))


def spoke_features(path: Floats, layers: Layers) -> Features:
    chances = np.sort(layers.street.at(path))
    return {"constant": 1.0, "strength": chances[len(chances) // 4]}


def edge_features(edge: Edge, layers: Layers) -> Features:
    measures = edge.measures
    if "void" not in measures:
        measures["start"], measures["end"] = layers.junction.at(edge.path[[0, -1]]) ** 0.5
        # The width of a canal is a large part of a short edge that crosses it.
        measures["void"] = min(8 * float(layers.is_void(edge.path).mean()), 2.0)
        # A viaduct is raised too, but the map is sure of it.
        is_raised = layers.raised.at(edge.path) > STOREY
        measures["hidden"] = float((is_raised * (1 - layers.street.at(edge.path))).mean())
        measures["winding"] = min(float(turns(edge.path, 3).mean()), 0.5)
        # Near its ends, the streets that it meets lie beside it.
        sides = across(edge.path, _BESIDE)[_CLEAR_OF_ENDS:-_CLEAR_OF_ENDS:2]
        measures["beside"] = float(layers.street.at(sides).max(axis=1).sum() / (len(sides) + 2))
    loose = edge.loose_ends
    joined = [Exit(edge, side) for side in (0, 1) if len(edge.nodes[side].exits) > 1]
    dead_ends = sum(not layers.is_open(end) for end in loose)
    shortness = math.log(_LONG / min(max(edge.length, 4.0), _LONG))
    is_needed = not loose and not _is_bypassed(edge)
    # A carriageway has another beside it, and wet asphalt returns nothing, but the map is sure.
    doubt = 1 - layers.strength(edge)
    forks = [measures["end" if end.side else "start"] for end in joined]
    return {
        "constant": 1.0,
        "strength": layers.strength(edge),
        "void": measures["void"] * doubt,
        "hidden": measures["hidden"],
        "winding": measures["winding"],
        "beside": measures["beside"] * doubt,
        "company": min((_company(end, layers) for end in joined), default=0.0),
        "length": math.log(min(max(edge.length, _LONG), _VERY_LONG) / _LONG),
        "junction": min(forks, default=0.0),
        "runs on": sum(_onward(end, layers) for end in joined),
        "needed": is_needed,
        "short and needed": is_needed * shortness,
        "shortness": shortness * (not loose),
        "dead ends": dead_ends,
        "short dead ends": dead_ends * shortness,
        "short open ends": (len(loose) - dead_ends) * shortness,
        "alone": len(loose) == 2,
    }


def _chance(subject: str, features: Features) -> float:
    weights = load_weights()[subject]
    return 1 / (1 + math.exp(-sum(weights[name] * value for name, value in features.items())))


def _is_rim(edge: Edge, layers: Layers) -> bool:
    """A line that meets nothing, with one flank off the survey, may be any strip of open ground."""
    if len(edge.loose_ends) < 2:
        return False
    left, right = (layers.seen.at(across(edge.path, _FLANKS), 0) == UNSURVEYED).T
    return bool((left != right).mean() > 0.5)


def _onward(leaving: Exit, layers: Layers) -> float:
    """The strength of the street that runs straight on, behind an exit."""
    heading, others = leaving.heading(16), leaving.back.target.exits
    ahead = [float(-heading @ other.heading(16) - 0.8) / 0.2 for other in others]
    return max(layers.strength(o.edge) * max(a, 0) for o, a in zip(others, ahead, strict=True))


def _company(leaving: Exit, layers: Layers) -> float:
    """The strength of the best other edge at an exit's node."""
    return max(layers.strength(o.edge) for o in leaving.back.target.exits if o != leaving)


def _is_bypassed(edge: Edge) -> bool:
    """Whether another way between its ends is not much longer."""
    start, end = edge.nodes
    left = {start: min(2 * edge.length + 30, 2.5 * _LONG)}
    waiting = [start]
    while waiting:
        node = waiting.pop()
        for leaving in node.exits:
            rest = left[node] - leaving.edge.length
            if leaving.edge is not edge and rest > left.get(leaving.target, 0):
                left[leaving.target] = rest
                waiting.append(leaving.target)
    return end in left
