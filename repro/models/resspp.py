"""Spatial pyramid pooling, and its residual form (Dai et al., Insects 2023)."""

import torch
from torch import Tensor, nn

from repro.models.stock import Conv


class Pools(nn.MaxPool2d):
    """Joins a map with its max-pools of 5, 9 and 13 cells. A chain of three 5s gives the same, for less."""

    def __init__(self) -> None:
        super().__init__(5, stride=1, padding=2)

    def forward(self, x: Tensor) -> Tensor:
        maps = [x]
        for _ in range(3):
            maps.append(super().forward(maps[-1]))
        return torch.cat(maps, 1)


class SPP(nn.Module):
    def __init__(self, width: int) -> None:
        super().__init__()
        self.main = nn.Sequential(Conv(width, width // 2), Pools(), Conv(2 * width, width))

    def forward(self, x: Tensor) -> Tensor:
        return self.main(x)


class ResSPP(nn.Module):
    def __init__(self, width: int) -> None:
        super().__init__()
        self.main = nn.Sequential(SPP(width), Conv(width, width))

    def forward(self, x: Tensor) -> Tensor:
        return x + self.main(x)
