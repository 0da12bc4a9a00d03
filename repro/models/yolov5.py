"""YOLOv5m of release v5.0, with SWinTR, C3TR, ResSPP and WConcat as options."""

from torch import Tensor, nn

from repro.models.design import Design
from repro.models.detector import Backbone, Detector
from repro.models.heads import AnchorHead
from repro.models.resspp import SPP, ResSPP
from repro.models.stock import C3, C3TR, Conv, Focus
from repro.models.swin import SWinTR
from repro.models.wconcat import Concat, WConcat

ANCHORS = (((10, 13), (16, 30), (33, 23)), ((30, 61), (62, 45), (59, 119)), ((116, 90), (156, 198), (373, 326)))


class Neck(nn.Module):
    def __init__(self, fine: int, middle: int, coarse: int, design: Design, swin: bool, weighted: bool) -> None:
        super().__init__()

        def join(width: int) -> nn.Module:
            return WConcat(width, design.wconcat == "concat") if weighted else Concat()

        def mix(joined: int, width: int, is_output: bool = True) -> nn.Module:
            before = joined if weighted else 2 * joined
            if swin and is_output:
                return SWinTR(before, width, design.swin_depth, design.swin_window)
            return C3(before, width, design.repeats(2), shortcut=False)

        self.upsample = nn.Upsample(scale_factor=2)
        self.narrow = nn.ModuleList((Conv(coarse, middle), Conv(middle, fine)))
        self.shrink = nn.ModuleList((Conv(fine, fine, 3, 2), Conv(middle, middle, 3, 2)))
        self.join = nn.ModuleList(join(width) for width in (middle, fine, fine, middle))
        self.mix = nn.ModuleList((mix(middle, middle, False), mix(fine, fine), mix(fine, middle), mix(middle, coarse)))

    def forward(self, maps: list[Tensor]) -> list[Tensor]:
        fine, middle, coarse = maps
        coarse = self.narrow[0](coarse)
        middle = self.narrow[1](self.mix[0](self.join[0](self.upsample(coarse), middle)))
        fine = self.mix[1](self.join[1](self.upsample(middle), fine))
        middle = self.mix[2](self.join[2](self.shrink[0](fine), middle))
        return [fine, middle, self.mix[3](self.join[3](self.shrink[1](middle), coarse))]


def yolov5m(
    classes: int, design: Design, swintr: bool = False, c3tr: bool = False, resspp: bool = False, wconcat: bool = False
) -> Detector:
    stem, early, fine, middle, coarse = (design.channels(width) for width in (48, 96, 192, 384, 768))
    few, many = design.repeats(2), design.repeats(6)
    layers = [
        Focus(3, stem, 3),
        Conv(stem, early, 3, 2),
        SWinTR(early, early, design.swin_depth, design.swin_window) if swintr else C3(early, early, few),
        Conv(early, fine, 3, 2),
        C3(fine, fine, many),
        Conv(fine, middle, 3, 2),
        C3(middle, middle, many),
        Conv(middle, coarse, 3, 2),
        ResSPP(coarse) if resspp else SPP(coarse),
        C3TR(coarse, coarse, few) if c3tr else C3(coarse, coarse, few, shortcut=False),
    ]
    neck = Neck(fine, middle, coarse, design, swintr, wconcat)
    return Detector(Backbone(layers, (4, 6, 9)), neck, AnchorHead(classes, (fine, middle, coarse), ANCHORS))
