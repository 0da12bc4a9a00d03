"""A sheet of a dataset's photos with their boxes, to see at a glance that it was read rightly."""

from itertools import zip_longest
from pathlib import Path

import numpy as np
from PIL import Image

from repro.data.images import decode, letterbox
from repro.data.photos import Collection
from repro.files import atomic, digest
from repro.report.annotate import annotate

_COLUMNS, _ROWS, _CELL = 6, 4, 256


def boxed_photo(path: str, boxes: np.ndarray, classes: list[str], size: int, text_size: int) -> Image.Image:
    """The photo on a square, with its relative `boxes` (n, 5)."""
    square, (x1, y1, x2, y2) = letterbox(decode(path, size)[0], size)
    placed = [(int(box[0]), box[1:] * ((x2 - x1, y2 - y1) * 2) + (x1, y1) * 2, None) for box in boxes]
    return annotate(Image.fromarray(square), placed, classes, text_size)


def draw_sheet(collection: Collection, folder: Path) -> Path:
    """A seeded draw that takes the classes in turn."""
    by_class: dict[int, list[int]] = {}
    for index in np.random.default_rng(0).permutation(len(collection.photos)).tolist():
        by_class.setdefault(min(collection.photos[index].labels, default=-1), []).append(index)
    in_turn = [index for turn in zip_longest(*by_class.values()) for index in turn if index is not None]
    photos = [collection.photos[index] for index in in_turn[: _COLUMNS * _ROWS]]
    sheet = Image.new("RGB", (_COLUMNS * (_CELL + 4), -(-len(photos) // _COLUMNS) * (_CELL + 4)), "white")
    for index, photo in enumerate(photos):
        cell = boxed_photo(photo.path, photo.boxes, collection.classes, _CELL, 13)
        sheet.paste(cell, (index % _COLUMNS * (_CELL + 4) + 2, index // _COLUMNS * (_CELL + 4) + 2))
    path = folder / f"{collection.name}-{digest([photo.digest for photo in photos], 6)}.jpg"
    with atomic(path) as scratch:
        sheet.save(scratch, quality=90)
    return path
