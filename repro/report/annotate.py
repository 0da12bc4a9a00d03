"""Boxes and their labels on a picture."""

from collections.abc import Iterable
from functools import lru_cache

import numpy as np
from PIL import Image, ImageColor, ImageDraw, ImageFont

from repro.report.fonts import font_for
from repro.report.palette import colour

_font = lru_cache(32)(ImageFont.truetype)


def _free_place(x: float, y: float, width: float, height: float, taken: list[np.ndarray], limit: float) -> np.ndarray:
    """The highest place from `y` down that covers no other label, or `y` itself where there is none."""
    places = [
        np.array([x, top, x + width, top + height]) for top in np.arange(y, max(limit - height, y) + 1, height)[:6]
    ]
    free = (
        place for place in places if not any((place[:2] < x[2:]).all() and (x[:2] < place[2:]).all() for x in taken)
    )
    return next(free, places[0])


def annotate(
    image: Image.Image, boxes: Iterable[tuple[int, np.ndarray, float | None]], classes: list[str], text_size: int = 0
) -> Image.Image:
    """Draws on `image`. Each box is its class, its corners in pixels, and perhaps a confidence."""
    size, draw, boxes = text_size or max(12, max(image.size) // 40), ImageDraw.Draw(image), list(boxes)
    taken: list[np.ndarray] = []
    for label, corners, _ in boxes:
        draw.rectangle(corners.tolist(), outline=colour(label), width=max(2, size // 5))
    for label, corners, confidence in boxes:
        file, name = font_for(classes[label])
        text, font = name if confidence is None else f"{name} {confidence:.2f}", _font(file, size)
        width, height = font.getlength(text) + 4, round(size * 1.25)
        x, y = max(min(corners[0], image.width - width), 0), max(corners[1] - height, 0)
        taken.append(_free_place(x, y, width, height, taken, image.height))
        draw.rectangle(taken[-1].tolist(), colour(label))
        ink = "black" if np.dot(ImageColor.getrgb(colour(label)), (0.3, 0.59, 0.11)) > 140 else "white"
        draw.text((taken[-1][0] + 2, taken[-1][1] + height / 2), text, ink, font, anchor="lm")
    return image
