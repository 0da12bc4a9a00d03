"""YOLOv8's loss with the task-aligned assigner of Ultralytics 8.0. No shape depends on a tensor's values."""

import torch
from torch import Tensor
from torch.nn import functional

from repro.models.heads import BINS, AnchorFreeOutput, bin_values, every_box, sides_to_boxes
from repro.models.stock import bbox_iou

TOP_K = 10
_PAIRS_AT_ONCE = 2**24  # Bounds the assigner's memory on crowded images.


def assign(boxes: Tensor, logits: Tensor, targets: Tensor, points: Tensor) -> tuple[Tensor, Tensor]:
    """For each anchor point (B, A): the slot of its target, and its weight, which is 0 for background.

    `boxes` (B, A, 4) and `points` (A, 2) are in pixels, like `targets` (B, M, 5).
    """
    labels, truth = targets[..., 0].long(), targets[:, :, None, 1:]
    (x, y), (x1, y1, x2, y2) = points.T.contiguous(), truth.unbind(-1)
    inside = (x > x1) & (x < x2) & (y > y1) & (y < y2) & (labels >= 0)[..., None]
    by_coordinate = boxes.transpose(1, 2).contiguous().transpose(1, 2)  # The same values, in rows that vectorise.
    overlap = bbox_iou(truth, by_coordinate[:, None], xywh=False, CIoU=True)[..., 0].clamp(min=0) * inside
    scores = logits.sigmoid().transpose(1, 2).gather(1, labels.clamp(min=0)[..., None].expand_as(overlap))
    alignment = scores.sqrt() * overlap.square().pow(3)

    top = alignment.topk(min(TOP_K, len(points))).indices
    claimed = torch.zeros_like(alignment).scatter_(2, top, 1.0) * inside
    claims = claimed.sum(1)
    slots = torch.arange(targets.shape[1], device=targets.device)[:, None]
    owner = torch.where(claims > 1, overlap.max(1).indices, (claimed * slots).sum(1).long())
    owned = (owner[:, None] == slots) & (claims > 0)[:, None]
    alignment = alignment * owned
    best_overlap = (overlap * owned).amax(2, keepdim=True)
    return owner, (alignment * (best_overlap / (alignment.amax(2, keepdim=True) + 1e-9))).amax(1)


def anchor_free_loss(raw: AnchorFreeOutput, targets: Tensor) -> Tensor:
    """The box, class and DFL parts, before their gains. `targets` is (B, M, 5) in pixels, class -1 if empty."""
    logits = raw.logits.float()
    batch, points, classes = logits.shape
    with torch.no_grad():
        chunk = max(_PAIRS_AT_ONCE // (points * targets.shape[1]), 1)
        chunks = zip(every_box(raw).split(chunk), logits.split(chunk), targets.split(chunk), strict=True)
        assigned = [assign(*parts, raw.centres * raw.strides) for parts in chunks]
        owner, weight = (torch.cat(parts) for parts in zip(*assigned, strict=True))
        total = weight.sum().clamp(min=1)
        is_class = targets[..., 0].gather(1, owner)[..., None] == torch.arange(classes, device=logits.device)
    class_loss = functional.binary_cross_entropy_with_logits(logits, is_class * weight[..., None], reduction="sum")

    # At most TOP_K points for each slot have a weight, so the box terms need only those.
    weight, chosen = weight.topk(min(TOP_K * targets.shape[1], points), sorted=False)
    truth = targets[..., 1:].gather(1, owner.gather(1, chosen)[..., None].expand(-1, -1, 4)) / raw.strides[chosen]
    centres = raw.centres[chosen]
    rows = (chosen + points * torch.arange(batch, device=chosen.device)[:, None]).flatten()
    sides = raw.sides.flatten(0, 1).index_select(0, rows).unflatten(0, (batch, -1))
    log_probabilities = sides.float().log_softmax(-1)
    bins = bin_values(logits.device)
    boxes = sides_to_boxes((log_probabilities.exp() * bins).sum(-1), centres)
    box_loss = ((1 - bbox_iou(boxes, truth, xywh=False, CIoU=True)[..., 0]) * weight).sum()

    distances = torch.cat((centres - truth[..., :2], truth[..., 2:] - centres), -1).clamp(0, BINS - 1.01)
    two_nearest_bins = (1 - (distances[..., None] - bins).abs()).clamp(min=0)
    dfl_loss = -((log_probabilities * two_nearest_bins).sum((2, 3)) / 4 * weight).sum()
    return torch.stack((box_loss, class_loss, dfl_loss)) / total
