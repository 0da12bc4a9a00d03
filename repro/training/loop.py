"""The training loop, for every model and device."""

import math
import time
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
import torch

from repro.data.imageset import ImageSet
from repro.errors import UserError
from repro.models.detector import Detector
from repro.models.heads import AnchorHead
from repro.scoring.boxes import Truth
from repro.scoring.conventions import Convention
from repro.scoring.metrics import summarise
from repro.scoring.outcomes import rank
from repro.training.autoanchor import fit_anchors
from repro.training.batches import Batches
from repro.training.checkpoints import Checkpoints, snapshot
from repro.training.compute import Compute
from repro.training.inference import Predictor
from repro.training.learner import Learner
from repro.training.recipe import Recipe
from repro.training.suppression import Thresholds


@dataclass(frozen=True)
class Task:
    train: ImageSet
    test: ImageSet  # the paper's test set, which picks the best epoch. Unseen photos never come here.
    recipe: Recipe
    convention: Convention
    seed: int


def best_epoch(history: list[dict[str, Any]]) -> int:
    """By the fitness of both papers' tools. Of equals, the latest wins."""
    return max(history, key=lambda row: (0.1 * row["map50"] + 0.9 * row["map50_95"], row["epoch"]))["epoch"]


def _new_model(build: Callable[[], Detector], task: Task) -> Detector:
    torch.manual_seed(task.seed)
    model = build()
    if isinstance(head := model.head, AnchorHead):
        head.rescale(task.train.images.shape[1])
        if task.recipe.autoanchor != "off":
            always, rng = task.recipe.autoanchor == "always", np.random.default_rng(task.seed)
            anchors = fit_anchors(task.train.boxes, head.anchors.numpy(), always, rng)
            head.anchors.copy_(torch.from_numpy(anchors))
    return model


def _train_epoch(
    learner: Learner, batches: Batches, epoch: int, seed: int, progress: Callable[[float], None]
) -> dict[str, float]:
    rng = np.random.default_rng([seed, epoch])  # Nothing random carries over, so a checkpoint holds no generator.
    torch.manual_seed(int(rng.integers(2**62)))
    total, pending = torch.zeros(len(learner.gains), device=learner.compute.device), 0
    for index, (images, targets) in enumerate(batches.epoch(rng)):
        total += learner.accumulate(images, targets)
        pending += 1
        pace = learner.recipe.pace(epoch * len(batches) + index, len(batches))
        if pending >= min(pace.accumulate, len(batches)):
            learner.step(pace)
            pending = 0
        progress((epoch + (index + 1) / len(batches)) / learner.recipe.epochs)
    learner.drop_gradients()  # Both papers' tools drop what an epoch's last batches left over.
    return {f"{name}_loss": value for name, value in zip(learner.gains, (total / len(batches)).tolist(), strict=True)}


def train(
    build: Callable[[], Detector],
    task: Task,
    compute: Compute,
    checkpoint: Path,
    progress: Callable[[float], None] = lambda share: None,
) -> tuple[Detector, list[dict[str, Any]]]:
    """The averaged model of the best epoch, and each epoch's losses and scores. Goes on from `checkpoint`."""
    recipe = task.recipe
    learner = Learner(_new_model(build, task), recipe, compute, task.train.images.shape[1])
    batches = Batches(task.train, recipe, compute)
    monitored = task.test[: recipe.monitor_images or None]
    truth = Truth.from_padded(monitored.boxes)
    history: list[dict[str, Any]] = []

    with Checkpoints(checkpoint) as checkpoints:
        if saved := checkpoints.load():
            learner.load_state_dict(saved["learner"])
            history, best = saved["history"], saved["best"] or saved["learner"]["average"]
            torch.set_num_threads(saved["threads"])  # The order of sums, and so the weights, depend on it.
        for epoch in range(len(history), recipe.epochs):
            started = time.perf_counter()
            losses = _train_epoch(learner, batches, epoch, task.seed, progress)
            if not math.isfinite(sum(losses.values())):
                raise UserError(f"the loss is not finite in epoch {epoch + 1}. Try a lower rate with --set lr=...")
            detections = Predictor(learner.average, compute, Thresholds(recipe.nms_iou))(monitored.images)
            scores = summarise(rank(detections, truth, task.convention), task.convention)
            history.append({"epoch": epoch + 1, **losses, **scores, "seconds": time.perf_counter() - started})
            if is_best := best_epoch(history) == epoch + 1:  # A checkpoint then needs these weights only once.
                best = snapshot(learner.average.state_dict())
            state = {"learner": learner.state_dict(), "history": history, "best": None if is_best else best}
            checkpoints.offer(state | {"threads": torch.get_num_threads()})

    learner.average.load_state_dict(best)
    return learner.average, history
