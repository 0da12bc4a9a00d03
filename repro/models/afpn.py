"""The asymptotic feature pyramid (Yang et al., AFPN, 2023): levels join the fusion one at a time."""

from collections.abc import Sequence

import torch
from torch import Tensor, nn

from repro.models.stock import Conv

VOTE_WIDTH = 8


class Residual(nn.Module):
    def __init__(self, width: int) -> None:
        super().__init__()
        self.main = nn.Sequential(Conv(width, width, 3), Conv(width, width, 3, act=False))
        self.act = nn.SiLU()

    def forward(self, x: Tensor) -> Tensor:
        return self.act(x + self.main(x))


def _resample(widths: Sequence[int], source: int, target: int) -> nn.Module:
    factor = 2 ** abs(target - source)
    if source == target:
        return nn.Identity()
    if source < target:
        return Conv(widths[source], widths[target], factor, factor, 0)
    return nn.Sequential(Conv(widths[source], widths[target]), nn.Upsample(scale_factor=factor, mode="bilinear"))


class Fusion(nn.Module):
    """Brings every level to `level`, and mixes them with weights that are learned per pixel."""

    def __init__(self, widths: Sequence[int], level: int, repeats: int) -> None:
        super().__init__()
        width, count = widths[level], len(widths)
        self.resample = nn.ModuleList(_resample(widths, source, level) for source in range(count))
        self.votes = nn.ModuleList(Conv(width, VOTE_WIDTH) for _ in widths)
        self.weigh = nn.Conv2d(VOTE_WIDTH * count, count, 1)
        self.refine = nn.Sequential(Conv(width, width, 3), *(Residual(width) for _ in range(repeats)))

    def forward(self, maps: list[Tensor]) -> Tensor:
        maps = [resample(x) for resample, x in zip(self.resample, maps, strict=True)]
        votes = torch.cat([vote(x) for vote, x in zip(self.votes, maps, strict=True)], 1)
        weights = self.weigh(votes).softmax(1).to(votes.dtype).split(1, 1)
        mixed = maps[0] * weights[0]
        for x, weight in zip(maps[1:], weights[1:], strict=True):
            mixed = mixed + x * weight
        return self.refine(mixed)


class Stage(nn.ModuleList):
    """Fuses the finest levels, one node for each. The coarser ones wait."""

    def __init__(self, widths: Sequence[int], repeats: int) -> None:
        super().__init__(Fusion(widths, level, repeats) for level in range(len(widths)))

    def forward(self, maps: list[Tensor]) -> list[Tensor]:
        return [node(maps[: len(self)]) for node in self] + maps[len(self) :]


class AFPN(nn.Module):
    def __init__(self, inputs: Sequence[int], output: int, repeats: int) -> None:
        super().__init__()
        widths = [width // 4 for width in inputs]
        self.reduce = nn.ModuleList(nn.Sequential(Conv(a, b), Conv(b, b)) for a, b in zip(inputs, widths, strict=True))
        self.stages = nn.Sequential(*(Stage(widths[:count], repeats) for count in range(2, len(widths) + 1)))
        self.expand = nn.ModuleList(Conv(width, output) for width in widths)

    def forward(self, maps: list[Tensor]) -> list[Tensor]:
        maps = self.stages([reduce(x) for reduce, x in zip(self.reduce, maps, strict=True)])
        return [expand(x) for expand, x in zip(self.expand, maps, strict=True)]
