"""The settings that shape a network. No torch, so that planning a study stays quick."""

import math
from dataclasses import dataclass
from typing import Literal


@dataclass(frozen=True)
class Design:
    """`width` and `depth` multiply the published size of a network: 1 is the paper's."""

    width: float = 1.0
    depth: float = 1.0
    swin_depth: int = 1
    swin_window: int = 8
    wconcat: Literal["sum", "concat"] = "sum"

    def channels(self, published: int) -> int:
        return math.ceil(published * self.width / 8) * 8

    def repeats(self, published: int) -> int:
        return max(round(published * self.depth), 1)
