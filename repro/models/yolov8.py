"""YOLOv8l, with AFPN, VoV-GSCSP and SimAM as options."""

import torch
from torch import Tensor, nn

from repro.models.afpn import AFPN
from repro.models.design import Design
from repro.models.detector import Backbone, Detector
from repro.models.gsconv import VoVGSCSP
from repro.models.heads import AnchorFreeHead
from repro.models.simam import SimAM
from repro.models.stock import SPPF, C2f, Conv


class PAN(nn.Module):
    """YOLOv8's neck: one pass from coarse to fine, and one back."""

    def __init__(self, fine: int, middle: int, coarse: int, repeats: int) -> None:
        super().__init__()
        self.upsample = nn.Upsample(scale_factor=2)
        self.top_down = C2f(coarse + middle, middle, repeats)
        self.fine = C2f(middle + fine, fine, repeats)
        self.shrink_fine = Conv(fine, fine, 3, 2)
        self.middle = C2f(fine + middle, middle, repeats)
        self.shrink_middle = Conv(middle, middle, 3, 2)
        self.coarse = C2f(middle + coarse, coarse, repeats)

    def forward(self, maps: list[Tensor]) -> list[Tensor]:
        fine, middle, coarse = maps
        middle = self.top_down(torch.cat((self.upsample(coarse), middle), 1))
        fine = self.fine(torch.cat((self.upsample(middle), fine), 1))
        middle = self.middle(torch.cat((self.shrink_fine(fine), middle), 1))
        return [fine, middle, self.coarse(torch.cat((self.shrink_middle(middle), coarse), 1))]


def yolov8l(classes: int, design: Design, afpn: bool = False, vov: bool = False, simam: bool = False) -> Detector:
    stem, *widths = (design.channels(width) for width in (64, 128, 256, 512, 512))
    layers: list[nn.Module] = [Conv(3, stem, 3, 2)]
    for stage, (before, width, repeats) in enumerate(zip([stem, *widths[:-1]], widths, (3, 6, 6, 3), strict=True)):
        layers.append(Conv(before, width, 3, 2))
        if vov and stage >= 2:
            layers.append(VoVGSCSP(width, design.repeats(repeats)))
        else:
            block = C2f(width, width, design.repeats(repeats), shortcut=True)
            layers.append(nn.Sequential(block, SimAM()) if simam else block)
    pooling = SPPF(widths[-1], widths[-1])
    pooling.cv1.act = nn.SiLU()  # Ultralytics dropped this activation after the paper.
    layers.append(pooling)

    if afpn:
        output = design.channels(128)
        head = AnchorFreeHead.build(classes, [output] * 4, (4, 8, 16, 32))
        return Detector(Backbone(layers, (2, 4, 6, 9)), AFPN(widths, output, design.repeats(4)), head)
    neck = PAN(widths[1], widths[2], widths[3], design.repeats(3))
    return Detector(Backbone(layers, (4, 6, 9)), neck, AnchorFreeHead.build(classes, widths[1:], (8, 16, 32)))
