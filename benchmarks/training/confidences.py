"""Fit the confidence of edges and spokes, on maps of surveys that the model had not seen."""

from collections.abc import Iterator
from pathlib import Path
from unittest.mock import patch

import numpy as np
import shapely
from scipy.spatial import KDTree
from sklearn.linear_model import LogisticRegression

from benchmarks.training.scenes import NETWORKS, Labels, load_labels, street_map_of
from pipeline.inputs.boxes import enclose
from pipeline.inputs.site_list import DEFAULT_RADIUS
from pipeline.streets import confidence
from pipeline.streets.arms import measure_arms
from pipeline.streets.graph import Graph, Node
from pipeline.streets.layers import Layers
from pipeline.streets.network import trace

# A path is real if this part of it lies within so many metres of a street. A stub is near the
# street that it leaves, and is held to less; a link between junctions may cut a corner.
REAL_SHARE = 0.6
ON_STREET = {"stub": 3.5, "dead end": 5.0, "link": 7.0}
STUB_VERTICES = 12
# The shipped model has seen more than the folds' models, and is right more often at a given chance.
REAL_WEIGHT = 1.3
# What is met while pruning depends on the weights, so the fit is repeated.
ROUNDS = 3


def fit_confidences(folder: Path, scenes=NETWORKS) -> dict[str, confidence.Features]:
    """`folder` holds the folds' models. The new weights take effect in this process."""
    maps = {name: street_map_of(name, folder, held_out=True) for name in scenes}
    weights = confidence.load_weights()
    for _ in range(ROUNDS):
        rows = [row for name in scenes for row in _examples(maps[name], load_labels(name))]
        for subject in ("edge", "spoke"):
            features, real, counts = zip(*(r[1:] for r in rows if r[0] == subject), strict=True)
            fit = LogisticRegression(alpha=0.5, fit_intercept=False, max_iter=500)
            fit.fit([list(f.values()) for f in features], real, counts / np.mean(counts))
            weights[subject] = dict(zip(features[0], fit.coef_[0].round(2).tolist(), strict=True))
    return weights


def judge(labels: Labels):
    """A function that says whether a path is real, or None where that was not labelled."""
    streets, optional = (
        KDTree(shapely.get_coordinates(shapely.segmentize(lines, 0.7)))
        for lines in ([line for line, _ in labels.streets], labels.optional)
    )

    def is_real(path: np.ndarray, metres: float) -> bool | None:
        path = path[shapely.contains_xy(labels.area, *path.T)]
        if len(path) < 3:
            return None
        on_street = streets.query(path)[0] <= metres
        excused = ~on_street & (optional.query(path)[0] <= metres)
        return None if excused.mean() > 0.5 else bool(on_street[~excused].mean() > REAL_SHARE)

    return is_real


def _examples(street_map, labels: Labels) -> Iterator[tuple]:
    """Every edge and spoke that is judged in tracing: its kind, features, truth and weight."""
    layers = Layers(street_map, enclose([block.box() for block in street_map.blocks]))
    edge_features, spoke_features, met = confidence.edge_features, confidence.spoke_features, {}

    def note_edge(edge, layers):
        is_stub = len(edge.path) <= STUB_VERTICES
        kind = "link" if not edge.loose_ends else "stub" if is_stub else "dead end"
        path = edge.path[3:-3] if len(edge.path) > 8 else edge.path
        met[edge] = "edge", edge_features(edge, layers), path, ON_STREET[kind]
        return met[edge][1]

    def note_spoke(path, layers):
        met[path.tobytes()] = "spoke", spoke_features(path, layers), path, ON_STREET["stub"]
        return met[path.tobytes()][1]

    with patch.object(confidence, "edge_features", note_edge):
        graph: Graph = trace(layers)
    with patch.object(confidence, "spoke_features", note_spoke):
        for node in graph.nodes:
            # Few spokes lack an edge, so all are judged.
            measure_arms(Node(node.place), DEFAULT_RADIUS, layers)
    is_real = judge(labels)
    for subject, features, path, metres in met.values():
        if (real := is_real(path, metres)) is not None:
            # A long street matters more, but no one street may decide the fit.
            yield (
                subject,
                features,
                real,
                min(len(path), 100) ** 0.75 * (REAL_WEIGHT if real else 1),
            )
