"""The loss of YOLOv5 v5.0. No shape depends on a tensor's values."""

from collections.abc import Sequence

import torch
from torch import Tensor
from torch.nn import functional

from repro.models.heads import anchored_boxes
from repro.models.stock import bbox_iou

MAX_RATIO = 4.0
LEVEL_WEIGHTS = (4.0, 1.0, 0.4)


def assign(targets: Tensor, anchors: Tensor, rows: int, columns: int) -> tuple[Tensor, Tensor]:
    """Candidate cells (B, 5, 1, M, 2), and which of them match (B, 5, anchors, M).

    The five are a box's own cell and its left, upper, right and lower neighbour.
    `targets` (B, M, 5) holds class, centre and size in cells, and `anchors` is (anchors, 2) in cells.
    """
    ratio = targets[:, None, :, 3:] / anchors[:, None]
    fits = (torch.maximum(ratio, 1 / ratio).amax(-1) < MAX_RATIO) & (targets[:, None, :, 0] >= 0)
    x, y = targets[..., 1], targets[..., 2]
    nearer = [(edge % 1 < 0.5) & (edge > 1) for edge in (x, y, columns - x, rows - y)]
    used = torch.stack((torch.ones_like(nearer[0]), *nearer), 1)
    cell_x = torch.stack((x, x - 0.5, x, x + 0.5, x), 1).long().clamp(0, columns - 1)
    cell_y = torch.stack((y, y, y - 0.5, y, y + 0.5), 1).long().clamp(0, rows - 1)
    return torch.stack((cell_x, cell_y), -1)[:, :, None], used[:, :, None] & fits[:, None]


def _level_loss(level: Tensor, targets: Tensor, anchors: Tensor) -> Tensor:
    batch, anchor_count, rows, columns, outputs = level.shape
    cells, matched = assign(targets, anchors, rows, columns)
    # A head's convolution leaves the anchors innermost, so this order needs no copy.
    flat = level.permute(0, 2, 3, 1, 4).reshape(-1, outputs).float()
    image = torch.arange(batch, device=level.device)[:, None, None, None]
    anchor = torch.arange(anchor_count, device=level.device)[:, None]
    index = (((image * rows + cells[..., 1]) * columns + cells[..., 0]) * anchor_count + anchor).flatten()
    box_logits, _, class_logits = (
        flat.index_select(0, index).view(*matched.shape, outputs).split((4, 1, outputs - 5), -1)
    )
    targets, share = targets[:, None, None], matched / matched.sum().clamp(min=1)

    boxes = torch.cat(anchored_boxes(box_logits.contiguous(), anchors[:, None]), -1)
    truth = torch.cat((targets[..., 1:3] - cells, targets[..., 3:].clamp(min=1e-6).expand_as(cells)), -1)
    iou = bbox_iou(boxes, truth, CIoU=True)[..., 0]
    box_loss = ((1 - iou) * share).sum()

    # Where matches share a cell, v5.0 keeps the last one written.
    order = torch.arange(1, len(index) + 1, device=level.device) * matched.flatten()
    last = order.new_zeros(len(flat)).scatter_reduce_(0, index, order, "amax")
    objectness = functional.pad(iou.detach().flatten().clamp(min=0), (1, 0))[last]
    objectness_loss = functional.binary_cross_entropy_with_logits(flat[:, 4].contiguous(), objectness)

    is_class = (targets[..., :1] == torch.arange(outputs - 5, device=level.device)).float().expand_as(class_logits)
    errors = functional.binary_cross_entropy_with_logits(
        class_logits.contiguous(), is_class.contiguous(), reduction="none"
    )
    class_loss = (errors.mean(-1) * share).sum() * (outputs > 6)
    return torch.stack((box_loss, objectness_loss, class_loss))


def anchor_loss(raw: list[Tensor], targets: Tensor, anchors: Tensor, strides: Sequence[int]) -> Tensor:
    """The box, objectness and class parts, before their gains. `targets` is (B, M, 5) in pixels, class -1 if empty."""
    centred = torch.cat(((targets[..., 1:3] + targets[..., 3:]) / 2, targets[..., 3:] - targets[..., 1:3]), -1)
    parts = []
    for level, level_anchors, stride, weight in zip(raw, anchors, strides, LEVEL_WEIGHTS, strict=True):
        in_cells = torch.cat((targets[..., :1], centred / stride), -1)
        box, objectness, label = _level_loss(level, in_cells, level_anchors / stride)
        parts.append(torch.stack((box, objectness * weight, label)))
    return torch.stack(parts).sum(0)
