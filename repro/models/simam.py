"""SimAM, attention without parameters (Yang et al., ICML 2021)."""

from torch import Tensor, nn


class SimAM(nn.Module):
    """Weights each value by how far it stands out from the rest of its channel."""

    def __init__(self, regulariser: float = 1e-4) -> None:
        super().__init__()
        self.regulariser = regulariser

    def forward(self, x: Tensor) -> Tensor:
        others = max(x.shape[2] * x.shape[3] - 1, 1)
        deviation = (x - x.mean((2, 3), keepdim=True)).square()
        variance = deviation.sum((2, 3), keepdim=True) / others
        return x * (deviation * (0.25 / (variance + self.regulariser)) + 0.5).sigmoid().to(x.dtype)
