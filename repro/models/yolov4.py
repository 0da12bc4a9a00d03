"""YOLOv4-CSP (Wang et al., Scaled-YOLOv4, CVPR 2021), with SiLU and YOLOv5's head."""

import torch
from torch import Tensor, nn

from repro.models.design import Design
from repro.models.detector import Backbone, Detector
from repro.models.heads import AnchorHead
from repro.models.resspp import Pools
from repro.models.stock import Bottleneck, Conv
from repro.models.yolov3 import darknet_pair

ANCHORS = (((12, 16), (19, 36), (40, 28)), ((36, 75), (76, 55), (72, 146)), ((142, 110), (192, 243), (459, 401)))


class CrossStage(nn.Module):
    """A main branch, `inner` channels wide at its end, beside one convolution."""

    def __init__(self, before: int, inner: int, width: int, *main: nn.Module) -> None:
        super().__init__()
        self.main = nn.Sequential(*main)
        self.side = Conv(before, inner)
        self.merge = Conv(2 * inner, width)

    def forward(self, x: Tensor) -> Tensor:
        return self.merge(torch.cat((self.main(x), self.side(x)), 1))


def _bottlenecks(width: int, repeats: int, residual: bool) -> list[nn.Module]:
    return [Bottleneck(width, width, shortcut=residual, k=(1, 3), e=1.0) for _ in range(repeats)]


class Neck(nn.Module):
    def __init__(self, inputs: list[int], repeats: int) -> None:
        super().__init__()
        fine, middle, coarse = (width // 2 for width in inputs)

        def mix(width: int) -> nn.Module:
            block = CrossStage(width, width, width, *_bottlenecks(width, repeats, residual=False))
            return nn.Sequential(Conv(2 * width, width), block)

        before_pools = Conv(inputs[2], coarse), Conv(coarse, coarse, 3), Conv(coarse, coarse)
        after_pools = Conv(4 * coarse, coarse), Conv(coarse, coarse, 3)
        self.pooling = CrossStage(inputs[2], coarse, coarse, *before_pools, Pools(), *after_pools)
        self.lateral = nn.ModuleList((Conv(inputs[1], middle), Conv(inputs[0], fine)))
        self.lift = nn.ModuleList(
            nn.Sequential(Conv(a, b), nn.Upsample(scale_factor=2)) for a, b in ((coarse, middle), (middle, fine))
        )
        self.shrink = nn.ModuleList((Conv(fine, middle, 3, 2), Conv(middle, coarse, 3, 2)))
        self.mix = nn.ModuleList(mix(width) for width in (middle, fine, middle, coarse))
        self.widen = nn.ModuleList(Conv(width // 2, width, 3) for width in inputs)

    def forward(self, maps: list[Tensor]) -> list[Tensor]:
        coarse = self.pooling(maps[2])
        middle = self.mix[0](torch.cat((self.lateral[0](maps[1]), self.lift[0](coarse)), 1))
        fine = self.mix[1](torch.cat((self.lateral[1](maps[0]), self.lift[1](middle)), 1))
        middle = self.mix[2](torch.cat((self.shrink[0](fine), middle), 1))
        coarse = self.mix[3](torch.cat((self.shrink[1](middle), coarse), 1))
        return [widen(x) for widen, x in zip(self.widen, (fine, middle, coarse), strict=True)]


def yolov4(classes: int, design: Design) -> Detector:
    stem, *widths = (design.channels(width) for width in (32, 64, 128, 256, 512, 1024))
    layers = [Conv(3, stem, 3), Conv(stem, widths[0], 3, 2), darknet_pair(widths[0], widths[0], residual=True)]
    for before, width, repeats in zip(widths[:-1], widths[1:], (2, 8, 8, 4), strict=True):
        half = width // 2
        main = Conv(width, half), *_bottlenecks(half, design.repeats(repeats), residual=True), Conv(half, half)
        layers.append(nn.Sequential(Conv(before, width, 3, 2), CrossStage(width, half, width, *main)))
    neck = Neck(widths[2:], design.repeats(2))
    return Detector(Backbone(layers, (4, 5, 6)), neck, AnchorHead(classes, widths[2:], ANCHORS))
