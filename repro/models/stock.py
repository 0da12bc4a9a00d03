"""The one import of Ultralytics, with its network access, installs and global patches undone."""

import os

import numpy as np
import torch
from PIL import Image

from repro.files import cache_folder
from repro.opencv import cv2

_threads, _save, _open = torch.get_num_threads(), torch.save, Image.open
_thread_setting = os.environ.get("OMP_NUM_THREADS")
os.environ.update(
    YOLO_OFFLINE="true", YOLO_AUTOINSTALL="false", YOLO_VERBOSE="false", YOLO_CONFIG_DIR=str(cache_folder("stock"))
)
with np.printoptions():
    from ultralytics.nn.modules import C3, C3TR, SPPF, Bottleneck, C2f, Conv, Detect, Focus
    from ultralytics.nn.tasks import parse_model, yaml_model_load
    from ultralytics.utils.metrics import bbox_iou
cv2.setNumThreads(-1)
torch.save, Image.open = _save, _open
torch.set_num_threads(_threads)
if _thread_setting is None:
    os.environ.pop("OMP_NUM_THREADS", None)

__all__ = [
    "C3",
    "C3TR",
    "SPPF",
    "Bottleneck",
    "C2f",
    "Conv",
    "Detect",
    "Focus",
    "bbox_iou",
    "parse_model",
    "yaml_model_load",
]
