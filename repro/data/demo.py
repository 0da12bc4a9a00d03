"""Generated insects on generated leaves, written as a YOLO dataset."""

import colorsys
from pathlib import Path
from typing import NamedTuple

import numpy as np
from PIL import Image, ImageDraw, ImageFilter

from repro.files import build_once, cache_folder

REVISION = 1
PHOTOS_PER_CLASS = 60
_SPRITE = 96


class Species(NamedTuple):
    name: str
    hue: float
    saturation: float
    value: float
    girth: float  # the body's width over its length
    leg_pairs: int
    marks: str


SPECIES = (
    Species("red mite", 0.0, 0.9, 0.85, 0.85, 4, "none"),
    Species("blue beetle", 0.62, 0.85, 0.85, 0.65, 3, "seam"),
    Species("yellow grub", 0.14, 0.9, 0.98, 0.45, 0, "rings"),
    Species("white moth", 0.1, 0.05, 0.97, 0.35, 0, "wings"),
    Species("black weevil", 0.7, 0.2, 0.08, 0.55, 3, "none"),
    Species("orange bug", 0.07, 0.95, 0.98, 0.8, 3, "spots"),
    Species("violet fly", 0.77, 0.85, 0.65, 0.4, 3, "wings"),
    Species("cyan hopper", 0.5, 0.8, 0.92, 0.45, 3, "seam"),
    Species("pink larva", 0.92, 0.5, 1.0, 0.5, 0, "rings"),
    Species("brown borer", 0.05, 0.7, 0.4, 0.6, 0, "spots"),
)


def _colour(hue: float, saturation: float, value: float) -> tuple[int, ...]:
    return tuple(round(255 * min(part, 1)) for part in colorsys.hsv_to_rgb(hue % 1, min(saturation, 1), value))


def _leaves(width: int, height: int, rng: np.random.Generator) -> Image.Image:
    ground = Image.new("RGB", (width, height), _colour(rng.uniform(0.22, 0.36), 0.6, rng.uniform(0.3, 0.5)))
    draw, along = ImageDraw.Draw(ground), np.linspace(-1, 1, 15)
    for _ in range(9):
        hue, value = rng.uniform(0.22, 0.38), rng.uniform(0.35, 0.75)
        centre = complex(rng.uniform(0, width), rng.uniform(0, height))
        axis = rng.uniform(0.25, 0.6) * width * np.exp(1j * rng.uniform(0, np.pi))
        edge = along + 1j * rng.uniform(0.25, 0.5) * (1 - along**2)
        outline = centre + axis * np.concatenate((edge, edge[::-1].conj()))
        draw.polygon([(point.real, point.imag) for point in outline], _colour(hue, rng.uniform(0.5, 0.8), value))
        for vein in ([-1, 1], *([along[at - 2], end] for at in (4, 7, 10) for end in (edge[at], edge[at].conj()))):
            draw.line(
                [(point.real, point.imag) for point in centre + axis * np.array(vein)], _colour(hue, 0.4, value + 0.1)
            )
    return ground.filter(ImageFilter.GaussianBlur(rng.uniform(0.4, 1.4)))


def _insect(species: Species, rng: np.random.Generator) -> Image.Image:
    sprite = Image.new("RGBA", (_SPRITE, _SPRITE))
    draw, middle = ImageDraw.Draw(sprite), _SPRITE / 2
    hue, value = species.hue + rng.normal(0, 0.008), species.value * rng.uniform(0.88, 1.05)
    body, dark = _colour(hue, species.saturation, value), _colour(hue, species.saturation, value * 0.45)
    half_length, half_width = 32, 32 * species.girth * rng.uniform(0.85, 1.15)

    def oval(x: float, y: float, across: float, down: float, colour: tuple[int, ...]) -> None:
        draw.ellipse((middle + x - across, middle + y - down, middle + x + across, middle + y + down), colour)

    for side in (-1, 1):
        for x in np.linspace(-14, 14, species.leg_pairs):
            knee = middle + 1.3 * x + rng.normal(0, 2), middle + side * (half_width + 5)
            draw.line([(middle + x, middle), knee, (knee[0] + 0.4 * x, knee[1] + side * 4)], dark, 3)
        draw.line([(middle + 32, middle), (middle + 44, middle + side * rng.uniform(4, 10))], dark, 2)
        if species.marks == "wings":
            oval(
                rng.uniform(-14, 8),
                side * 17,
                rng.uniform(12, 24),
                rng.uniform(9, 20),
                _colour(hue, species.saturation * 0.8, value * 0.92),
            )
    oval(0, 0, half_length, half_width, body)
    oval(30, rng.uniform(-4, 4), rng.uniform(5, 10), rng.uniform(5, 11), dark)
    if species.marks == "seam":
        oval(-4, 0, 27, 1, dark)
    # Insects that differed only in size and angle would count as copies of one another.
    for x in rng.uniform(-26, 20, rng.integers(3, 6)):
        if species.marks == "rings":
            oval(x, 0, 1, half_width * (1 - (x / half_length) ** 2) ** 0.5, dark)
        if species.marks in ("spots", "wings"):
            oval(x, rng.uniform(-0.5, 0.5) * half_width, 3, 3, dark)
    turned = sprite.rotate(rng.uniform(0, 360), Image.Resampling.BILINEAR, expand=True)
    return turned.crop(turned.getbbox())


def _photo(label: int, rng: np.random.Generator) -> tuple[Image.Image, list[str]]:
    width, height = rng.integers(150, 200, 2).tolist()
    photo, rows = _leaves(width, height, rng), []
    count = 1 + (rng.random() < 0.15)
    for slot in range(count):
        insect = _insect(SPECIES[label], rng)
        factor = rng.uniform(0.55, 0.9) * min(width / count, height) / max(insect.size)
        insect = insect.resize((round(insect.width * factor), round(insect.height * factor)), Image.Resampling.BILINEAR)
        x = round(slot * width / count + rng.random() * (width / count - insect.width))
        y = round(rng.random() * (height - insect.height))
        photo.paste(insect, (x, y), insect)
        box = np.array([x + insect.width / 2, y + insect.height / 2, *insect.size]) / (width, height, width, height)
        rows.append(" ".join([str(label), *(f"{value:.5f}" for value in box)]))
    return photo, rows


def write_demo(folder: Path, classes: int, photos_per_class: int = PHOTOS_PER_CLASS) -> None:
    for part in ("images", "labels"):
        (folder / part).mkdir(parents=True)
    (folder / "classes.txt").write_text("".join(f"{species.name}\n" for species in SPECIES[:classes]))
    for label in range(classes):
        for index in range(photos_per_class):
            photo, rows = _photo(label, np.random.default_rng([label, index]))
            photo.save(folder / "images" / f"{label}-{index}.jpg", quality=92)
            (folder / "labels" / f"{label}-{index}.txt").write_text("\n".join(rows) + "\n")


def demo_folder(classes: int) -> Path:
    """The demo photos in the cache, drawn on first use."""
    return build_once(cache_folder(f"demo-{REVISION}-{classes}") / "demo", lambda folder: write_demo(folder, classes))
