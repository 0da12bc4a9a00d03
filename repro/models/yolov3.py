"""YOLOv3 (Redmon and Farhadi, 2018), with the SiLU and head that YOLOv5 v5.0 gave it."""

import torch
from torch import Tensor, nn

from repro.models.design import Design
from repro.models.detector import Backbone, Detector
from repro.models.heads import AnchorHead
from repro.models.stock import Bottleneck, Conv
from repro.models.yolov5 import ANCHORS


def darknet_pair(before: int, width: int, residual: bool) -> nn.Module:
    return Bottleneck(before, width, shortcut=residual, k=(1, 3))


class Level(nn.Module):
    """Returns the map for the head, and the narrow one before it, which goes on to the next finer level."""

    def __init__(self, before: int, width: int, repeats: int) -> None:
        super().__init__()
        pairs = (darknet_pair(width if index else before, width, residual=False) for index in range(repeats))
        self.narrow = nn.Sequential(*pairs, Conv(width, width // 2))
        self.widen = Conv(width // 2, width, 3)

    def forward(self, x: Tensor) -> tuple[Tensor, Tensor]:
        narrow = self.narrow(x)
        return self.widen(narrow), narrow


class Neck(nn.Module):
    def __init__(self, fine: int, middle: int, coarse: int, repeats: int) -> None:
        super().__init__()
        self.coarse = Level(coarse, coarse, repeats)
        self.middle = Level(coarse // 4 + middle, middle, repeats)
        self.fine = Level(middle // 4 + fine, fine, repeats)
        self.lift = nn.ModuleList(
            nn.Sequential(Conv(width // 2, width // 4), nn.Upsample(scale_factor=2)) for width in (coarse, middle)
        )

    def forward(self, maps: list[Tensor]) -> list[Tensor]:
        coarse, narrow = self.coarse(maps[2])
        middle, narrow = self.middle(torch.cat((self.lift[0](narrow), maps[1]), 1))
        fine, _ = self.fine(torch.cat((self.lift[1](narrow), maps[0]), 1))
        return [fine, middle, coarse]


def yolov3(classes: int, design: Design) -> Detector:
    widths = [design.channels(width) for width in (32, 64, 128, 256, 512, 1024)]
    layers = [Conv(3, widths[0], 3)]
    for before, width, repeats in zip(widths[:-1], widths[1:], (1, 2, 8, 8, 4), strict=True):
        pairs = (darknet_pair(width, width, residual=True) for _ in range(design.repeats(repeats)))
        layers.append(nn.Sequential(Conv(before, width, 3, 2), *pairs))
    neck = Neck(widths[3], widths[4], widths[5], design.repeats(2))
    return Detector(Backbone(layers, (3, 4, 5)), neck, AnchorHead(classes, widths[3:], ANCHORS))
