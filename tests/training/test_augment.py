import numpy as np
import pytest
import torch
from matplotlib.colors import hsv_to_rgb, rgb_to_hsv

from repro.data import geometry
from repro.data.images import GREY, letterbox
from repro.opencv import cv2
from repro.training.augment import jitter_colours, render_mosaics
from tests.support import texture


def rendered(squares, layout):
    tiles = torch.from_numpy(squares).permute(0, 1, 4, 2, 3).contiguous()
    return render_mosaics(tiles, *(torch.tensor(np.array(x)).float() for x in layout)).permute(0, 2, 3, 1).numpy()


@pytest.mark.parametrize("seed", range(8))
def test_mosaics_are_opencvs_warps(seed):
    rng = np.random.default_rng(seed)
    squares, extents = zip(*(letterbox(texture(n, tuple(rng.integers(40, 99, 2))), 64) for n in range(8)), strict=True)
    squares = np.reshape(squares, (2, 4, 64, 64, 3))
    layout = geometry.yolo_layout(np.reshape(extents, (2, 4, 4)), 64, 0.5, 0.1, 0.5, rng)
    expected = np.full((2, 64, 64, 3), float(GREY))
    for at in np.ndindex(2, 4):
        affine = np.column_stack((np.diag(layout.scale[at]), layout.offset[at] + (layout.scale[at] - 1) / 2))
        warped = cv2.warpAffine(squares[at], affine, (64, 64), borderMode=cv2.BORDER_REPLICATE)
        x1, y1, x2, y2 = np.ceil(layout.windows[at] - 0.5).astype(int)
        expected[at[0], y1:y2, x1:x2] = warped[y1:y2, x1:x2]
    assert np.abs(rendered(squares, layout) - expected).max() < 2.5


def test_boxes_follow_the_pixels():
    squares, boxes = np.zeros((40, 4, 64, 64, 3), np.uint8), np.tile([0.0, 6, 20, 40, 50], (40, 4, 1, 1))
    squares[:, 0, 20:50, 6:40], boxes[:, 1:, :, 0] = 255, -1
    layout = geometry.yolo_layout(np.tile([0, 8, 64, 56], (40, 4, 1)), 64, 0.5, 0.1, 0.5, np.random.default_rng(0))
    pairs = zip(rendered(squares, layout), geometry.place_boxes(boxes, layout)[:, 0], strict=True)
    kept = [(image, box) for image, box in pairs if box[0] == 0]
    assert len(kept) > 8
    for image, box in kept:
        rows, columns = np.nonzero(image[..., 0] > 128)
        assert np.allclose([columns.min(), rows.min(), columns.max() + 1, rows.max() + 1], box[1:], atol=1)


def test_colour_jitter_is_matplotlibs_hsv():
    rng = np.random.default_rng(0)
    images, gains = rng.choice([0, 7, 90, 91, 200, 255], (6, 20, 20, 3)), rng.uniform(0.3, 1.7, (6, 3))
    hsv = rgb_to_hsv(images / 255) * gains[:, None, None]
    expected = 255 * hsv_to_rgb(np.concatenate((hsv[..., :1] % 1, hsv[..., 1:].clip(0, 1)), -1))
    ours = jitter_colours(torch.tensor(images).permute(0, 3, 1, 2).float(), torch.tensor(gains).float())
    assert np.abs(ours.permute(0, 2, 3, 1).numpy() - expected).max() < 0.05
