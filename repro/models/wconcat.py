"""WConcat, a fusion of two maps with learned weights (Dai et al., Insects 2023, equations 5 to 8)."""

import torch
from torch import Tensor, nn

from repro.models.stock import Conv


class Concat(nn.Module):
    def forward(self, first: Tensor, second: Tensor) -> Tensor:
        return torch.cat((first, second), 1)


class WConcat(nn.Module):
    """The paper's equation sums the weighted maps, and its prose joins them: `concatenate` picks the prose."""

    def __init__(self, width: int, concatenate: bool) -> None:
        super().__init__()
        self.concatenate = concatenate
        self.weights = nn.Parameter(torch.ones(2))
        self.act = nn.ReLU()
        self.conv = Conv(2 * width if concatenate else width, width)

    def forward(self, first: Tensor, second: Tensor) -> Tensor:
        weights = self.weights / (self.weights.sum() + 1e-4)
        first, second = first * weights[0], second * weights[1]
        return self.conv(self.act(torch.cat((first, second), 1) if self.concatenate else first + second))
