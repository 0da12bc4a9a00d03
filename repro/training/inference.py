"""From images to ranked detections."""

from typing import NamedTuple

import numpy as np
import torch
from torch import Tensor, nn
from torchvision.ops import nms

from repro.models.detector import Detector
from repro.scoring.boxes import Detections
from repro.training.compute import Compute

MAX_DETECTIONS = 300
MAX_CANDIDATES = 30_000
_PIXELS_AT_ONCE = {"cpu": 2**19, "cuda": 2**22}  # Fixed, so that no score depends on the recipe's batch size.


class Thresholds(NamedTuple):
    """The defaults are for scoring. A box may then carry several classes."""

    iou: float
    confidence: float = 0.001
    best_class_only: bool = False


def suppress(boxes: Tensor, scores: Tensor, thresholds: Thresholds) -> tuple[Tensor, Tensor, Tensor]:
    """NMS per class, for one image's boxes (A, 4) and scores (A, classes): labels, boxes and confidences."""
    if thresholds.best_class_only:
        scores = scores * torch.zeros_like(scores).scatter_(1, scores.argmax(1, keepdim=True), 1.0)
    point, label = (scores > thresholds.confidence).nonzero(as_tuple=True)
    confidence, order = scores[point, label].sort(descending=True, stable=True)
    # Only better boxes suppress a box, so NMS of the best few is exact once enough of them survive.
    count = 2 * MAX_DETECTIONS
    while True:
        best = order[:count]
        apart = boxes[point[best]].double() + label[best, None] * 2.0**16
        kept = nms(apart, confidence[:count].double(), thresholds.iou)[:MAX_DETECTIONS]
        if len(kept) == MAX_DETECTIONS or count >= min(len(order), MAX_CANDIDATES):
            return label[best[kept]], boxes[point[best[kept]]], confidence[kept]
        count = min(2 * count, MAX_CANDIDATES)


class Predictor:
    def __init__(self, model: Detector, compute: Compute, thresholds: Thresholds) -> None:
        self.model, self.compute, self.thresholds = model.fused().to(compute.device), compute, thresholds
        for module in self.model.modules():
            if isinstance(module, nn.Conv2d | nn.Linear):
                module.to(compute.dtype)  # Once, where autocast would do it for each batch.

    def batch_size(self, image_size: int) -> int:
        return max(_PIXELS_AT_ONCE[self.compute.device.type] // image_size**2, 1)

    @torch.no_grad()
    def decoded(self, pixels: Tensor) -> tuple[Tensor, Tensor]:
        """Every box and its class scores, on the host, for uint8 images (B, H, W, 3)."""
        with self.compute.autocast():
            raw = self.model(self.compute.network_input(pixels.to(self.compute.device)))
        boxes, scores = self.model.head.decode(raw)
        return boxes.cpu(), scores.cpu()

    def __call__(self, images: np.ndarray, batch: int | None = None) -> Detections:
        """`images` is (N, H, W, 3) of uint8. Boxes are clipped to them."""
        found = []
        for pixels in torch.from_numpy(images).split(batch or self.batch_size(max(images.shape[1:3]))):
            found += [suppress(*image, self.thresholds) for image in zip(*self.decoded(pixels), strict=True)]
        label, corners, confidence = (torch.cat(column).numpy() for column in zip(*found, strict=True))
        image = np.repeat(np.arange(len(found)), [len(labels) for labels, _, _ in found])
        return Detections(
            image, label, corners.clip(0, np.array(images.shape[2:0:-1] * 2, np.float32)), confidence
        ).ranked()
