"""A detector is a backbone, a neck and a head."""

import copy
from collections.abc import Iterable, Sequence
from typing import Any

import torch
from torch import Tensor, nn
from torch.nn.utils.fusion import fuse_conv_bn_eval

from repro.models.heads import AnchorFreeHead, AnchorHead
from repro.models.stock import Conv


class Backbone(nn.Sequential):
    """Layers in a chain. Returns the maps of the layers numbered in `taps`, finest first."""

    def __init__(self, layers: Iterable[nn.Module], taps: Sequence[int]) -> None:
        super().__init__(*layers)
        self.taps = tuple(taps)

    def forward(self, x: Tensor) -> list[Tensor]:
        maps = []
        for index, layer in enumerate(self):
            x = layer(x)
            if index in self.taps:
                maps.append(x)
        return maps


class Detector(nn.Module):
    """Maps RGB images (B, 3, H, W) in [0, 1] to its head's raw output, which `head.decode` turns into boxes."""

    def __init__(self, backbone: nn.Module, neck: nn.Module, head: AnchorFreeHead | AnchorHead) -> None:
        super().__init__()
        self.backbone, self.neck, self.head = backbone, neck, head
        for module in self.modules():
            if isinstance(module, nn.BatchNorm2d):
                module.eps, module.momentum = 1e-3, 0.03

    def forward(self, images: Tensor) -> Any:
        return self.head(self.neck(self.backbone(images)))

    def fused(self) -> "Detector":
        """A copy for inference, with the BatchNorm of each stock convolution folded into it."""
        model = copy.deepcopy(self).eval()
        for module in model.modules():
            if isinstance(module, Conv) and isinstance(module.bn, nn.BatchNorm2d):
                module.conv, module.bn = fuse_conv_bn_eval(module.conv, module.bn), nn.Identity()
                module.conv.requires_grad_(module.conv.weight.requires_grad)
        return model.to(memory_format=torch.channels_last)
