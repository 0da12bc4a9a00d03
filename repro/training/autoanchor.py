"""YOLOv5 v5.0's check of the anchors against the training boxes."""

import numpy as np
from scipy.cluster.vq import kmeans

from repro.training.anchor_loss import MAX_RATIO

GOOD_RECALL = 0.98
GENERATIONS = 1000


def _best_fit(sizes: np.ndarray, anchors: np.ndarray) -> np.ndarray:
    ratio = sizes[:, None] / anchors.reshape(-1, 2)
    return np.minimum(ratio, 1 / ratio).min(2).max(1)


def possible_recall(sizes: np.ndarray, anchors: np.ndarray) -> float:
    return float(np.mean(_best_fit(sizes, anchors) > 1 / MAX_RATIO))


def _fitness(sizes: np.ndarray, anchors: np.ndarray) -> float:
    fit = _best_fit(sizes, anchors)
    return float(np.mean(fit * (fit > 1 / MAX_RATIO)))


def fit_anchors(boxes: np.ndarray, anchors: np.ndarray, always: bool, rng: np.random.Generator) -> np.ndarray:
    """`anchors` (levels, per level, 2), or new ones: `always`, or where those miss many of `boxes` (N, M, 5)."""
    all_sizes = boxes[..., 3:] - boxes[..., 1:3]
    jittered = (all_sizes * rng.uniform(0.9, 1.1, (len(boxes), 1, 1)))[boxes[..., 0] >= 0]
    sizes = all_sizes[(boxes[..., 0] >= 0) & (all_sizes >= 2).any(-1)].astype(float)
    count, recall = anchors.size // 2, 0.0 if always else possible_recall(jittered, anchors)
    if recall >= GOOD_RECALL or len(np.unique(sizes, axis=0)) < count:
        return anchors

    spread = sizes.std(0).clip(1e-3)
    best = kmeans(sizes / spread, count, iter=30, rng=rng)[0] * spread
    if len(best) < count:
        return anchors
    fitness = _fitness(sizes, best)
    for _ in range(GENERATIONS):
        change = (rng.random(best.shape) < 0.9) * rng.random() * rng.normal(0, 0.1, best.shape)
        mutant = (best * (1 + change).clip(0.3, 3)).clip(2)
        if (candidate := _fitness(sizes, mutant)) > fitness:
            best, fitness = mutant, candidate
    return best[best.prod(1).argsort()].reshape(anchors.shape) if possible_recall(jittered, best) > recall else anchors
