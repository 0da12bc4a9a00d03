"""GSConv and the VoV-GSCSP block built from it (Li et al., Slim-neck by GSConv, 2022)."""

import torch
from torch import Tensor, nn

from repro.models.stock import Conv


class Shuffle(nn.Module):
    """Joins two maps, and orders the channels: all even ones, then all odd ones."""

    def forward(self, first: Tensor, second: Tensor) -> Tensor:
        pairs = torch.cat((first, second), 1).permute(0, 2, 3, 1).unflatten(3, (-1, 2))
        return pairs.transpose(3, 4).flatten(3).permute(0, 3, 1, 2)


class GSConv(nn.Module):
    """Half the channels come from a dense convolution, and half from a depthwise one on top of it."""

    def __init__(self, width: int, kernel: int, activate: bool = True) -> None:
        super().__init__()
        half = width // 2
        self.dense = Conv(width, half, kernel, act=activate)
        self.depthwise = Conv(half, half, 5, g=half, act=activate)
        self.shuffle = Shuffle()

    def forward(self, x: Tensor) -> Tensor:
        dense = self.dense(x)
        return self.shuffle(dense, self.depthwise(dense))


class GSBottleneck(nn.Module):
    def __init__(self, width: int) -> None:
        super().__init__()
        self.main = nn.Sequential(GSConv(width, 1), GSConv(width, 3, activate=False))
        self.shortcut = Conv(width, width, act=False)

    def forward(self, x: Tensor) -> Tensor:
        return self.main(x) + self.shortcut(x)


class VoVGSCSP(nn.Module):
    def __init__(self, width: int, repeats: int) -> None:
        super().__init__()
        half = width // 2
        self.main = nn.Sequential(Conv(width, half), *(GSBottleneck(half) for _ in range(repeats)))
        self.side = Conv(width, half)
        self.merge = Conv(width, width)
        # Never called, as in the reference implementation. The published parameter counts include it.
        self.unused = Conv(half, half, 3, act=False)

    def forward(self, x: Tensor) -> Tensor:
        return self.merge(torch.cat((self.side(x), self.main(x)), 1))
