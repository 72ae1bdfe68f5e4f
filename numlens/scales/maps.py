"""Two-dimensional maps of a dissimilarity matrix, and their alignment."""

from dataclasses import dataclass

import numpy as np
from scipy.spatial import procrustes
from scipy.spatial.distance import pdist, squareform


@dataclass(frozen=True, eq=False)
class Map:
    points: np.ndarray  # (levels, 2)
    stress: float  # Kruskal's stress-1: 0 where the map's distances are the dissimilarities


def draw_map(matrix: np.ndarray) -> Map:
    """Metric MDS, started from the classical solution so that it needs no seed. Low levels lie to the left."""
    from sklearn.manifold import smacof  # a second to import

    size = matrix.mean()  # SMACOF guards against zero distances with an absolute constant
    centring = np.eye(len(matrix)) - 1 / len(matrix)
    values, vectors = np.linalg.eigh(-0.5 * centring @ (matrix / size) ** 2 @ centring)
    start = vectors[:, :-3:-1] * np.sqrt(values[:-3:-1].clip(1e-6))
    points = smacof(matrix / size, init=start, n_init=1, max_iter=1000, eps=1e-9, normalized_stress=False)[0]
    points = (points - points.mean(axis=0)) * size
    points = points @ np.linalg.svd(points, full_matrices=False)[2].T
    rank = np.arange(len(points)) - (len(points) - 1) / 2
    points *= np.where([rank @ points[:, 0] >= 0, rank**2 @ points[:, 1] <= 0], 1, -1)
    distances = pdist(points)
    return Map(points, float(np.sqrt(((distances - squareform(matrix)) ** 2).sum() / (distances**2).sum())))


def aligned(drawn: Map, reference: Map) -> tuple[Map, float]:
    """A map turned, mirrored and scaled onto the reference, and the share of its spread that still differs."""
    _, points, disparity = procrustes(reference.points, drawn.points)
    # Procrustes shrinks a map that fits badly. Shapes compare better at one size.
    return Map(points / max(np.linalg.norm(points), 1e-12), drawn.stress), float(disparity)
