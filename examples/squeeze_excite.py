"""Improved-YOLOv8l with squeeze-and-excitation in place of SimAM."""

from torch import nn
from torchvision.ops import SqueezeExcitation

from repro.models.design import Design
from repro.models.detector import Detector
from repro.models.simam import SimAM
from repro.models.yolov8 import yolov8l


def build(classes: int, design: Design) -> Detector:
    model = yolov8l(classes, design, afpn=True, vov=True, simam=True)
    for layer in model.backbone.children():
        if isinstance(layer, nn.Sequential) and isinstance(layer[-1], SimAM):
            width = layer[0].cv2.conv.out_channels
            layer[-1] = SqueezeExcitation(width, width // 4)
    return model
