"""Online mosaics and colour jitter, for a whole batch at once on the device."""

import torch
from torch import Tensor

from repro.data.images import GREY


def _neighbours(position: Tensor, size: int) -> tuple[Tensor, Tensor, Tensor]:
    """The two pixels around each position, and the weight of the second."""
    position = (position - 0.5).clamp(0, size - 1)
    first = position.long()
    return first, (first + 1).clamp(max=size - 1), position - first


def render_mosaics(tiles: Tensor, centres: Tensor, scale: Tensor, offset: Tensor, windows: Tensor) -> Tensor:
    """Draw `tiles` (B, 4, 3, S, S) of uint8 as a `geometry.Layout` says, bilinearly, into floats (B, 3, S, S).

    Nothing rotates, so rows and columns are sampled one after the other.
    """
    batch, size, device = len(tiles), tiles.shape[-1], tiles.device
    pixels = torch.arange(size, device=device) + 0.5
    # Each is (B, upper or lower tile, left or right tile, x or y, S).
    source = ((pixels - offset[..., None]) / scale[..., None]).unflatten(1, (2, 2))
    shown = ((pixels >= windows[..., :2, None]) & (pixels < windows[..., 2:, None])).unflatten(1, (2, 2))
    right, lower = (pixels >= centres[:, axis, None] for axis in (0, 1))

    def along_rows(values: Tensor) -> Tensor:  # (B, S, left or right)
        return torch.where(lower[:, None], values[:, 1, :, 1], values[:, 0, :, 1]).transpose(1, 2)

    def along_columns(values: Tensor) -> Tensor:  # (B, upper or lower, S)
        return torch.where(right[:, None], values[:, :, 1, 0], values[:, :, 0, 0])

    line = 2 * torch.arange(batch, device=device)[:, None] + lower  # Each output row's pair of tiles.

    def per_row(values: Tensor) -> Tensor:  # (B, upper or lower, S) -> (B, 1, S, S)
        return values.flatten(0, 1).index_select(0, line.flatten()).view(batch, 1, size, size)

    tile = 2 * line[..., None] + torch.arange(2, device=device)
    start = (3 * tile[:, None] + torch.arange(3, device=device)[:, None, None]) * size
    *rows, down = _neighbours(along_rows(source), size)
    above, below = (tiles.view(-1, size).index_select(0, (start + row[:, None]).flatten()).float() for row in rows)
    strips = above.view(batch, 3, size, 2, size).lerp_(below.view(batch, 3, size, 2, size), down[:, None, ..., None])
    # A strip outside its window turns grey. Arithmetic is much faster than a masked fill.
    strips = strips.sub_(GREY).mul_(along_rows(shown)[:, None, ..., None].float()).flatten(3)

    *columns, across = _neighbours(along_columns(source), size)
    before, after = (strips.gather(3, per_row(x + size * right[:, None]).expand(-1, 3, -1, -1)) for x in columns)
    return before.lerp_(after, per_row(across)).mul_(per_row(along_columns(shown).float())).add_(GREY)


def jitter_colours(images: Tensor, gains: Tensor) -> Tensor:
    """Multiply the hue, saturation and value of `images` (B, 3, H, W), from 0 to 255, by `gains` (B, 3)."""
    red, green, blue = images.unbind(1)
    hue_gain, saturation_gain, value_gain = gains.T[..., None, None]
    value, least = torch.maximum(red, green).clamp_(min=blue), torch.minimum(red, green).clamp_(max=blue)
    chroma = value - least
    # Hue in sixths of a turn, without branches, which are slow: the angle from cyan, then which way round.
    from_cyan = (red + least).sub_(green).sub_(blue).div_(chroma + 1e-6).add_(2)
    hue = from_cyan.copysign_(blue - green - 1e-6).add_(3).mul_(hue_gain)
    hue -= (hue / 6).floor_().mul_(6)
    saturation = chroma.div_(value + 1e-6).mul_(saturation_gain).clamp_(max=1)
    value = value.mul_(value_gain).clamp_(max=255)
    lacking = ((2 - (hue - 3).abs_()), (hue - 2).abs_().sub_(1), (hue - 4).abs_().sub_(1))
    chroma = saturation.mul_(value)
    return torch.stack([value.addcmul(part.clamp_(0, 1), chroma, value=-1) for part in lacking], 1)
