"""A paper's dataset: the choice of photos, which is quick, and the images made of them, which are stored."""

from collections.abc import Sequence
from dataclasses import asdict, dataclass
from functools import cached_property
from pathlib import Path
from typing import Any

import numpy as np

from repro.data import imageset, splits
from repro.data.photos import Collection, Photo
from repro.data.protocol import Protocol
from repro.files import digest, write_json

REVISION = 1  # Goes up when a change of code gives other images for the same photos.


@dataclass(frozen=True)
class Dataset:
    classes: list[str]
    protocol: Protocol
    parts: dict[str, list[Photo]]  # train, test and unseen. Mosaics are split later, so their test part is empty.
    counts: list[dict[str, Any]]  # per class: the photos wanted, and those drawn and unseen that show it

    @cached_property
    def photos(self) -> list[Photo]:
        return [photo for part in self.parts.values() for photo in part]

    @cached_property
    def key(self) -> str:
        content = [
            [(photo.digest, photo.boxes.tolist(), photo.group) for photo in part] for part in self.parts.values()
        ]
        return digest([REVISION, self.classes, asdict(self.protocol), content])

    @property
    def image_counts(self) -> dict[str, int]:
        if not (total := self.protocol.mosaics):
            return {name: len(part) for name, part in self.parts.items()}
        test = min(max(round(total * self.protocol.test_share), 1), total - 1)
        return {"train": total - test, "test": test, "unseen": test}

    @property
    def shortfalls(self) -> list[str]:
        return [
            f"{row['class']} has {row['drawn']} of the {row['wanted']} photos wanted"
            for row in self.counts
            if row["drawn"] < row["wanted"]
        ]

    def render(self) -> dict[str, imageset.ImageSet]:
        ends = np.cumsum([len(part) for part in self.parts.values()]).tolist()
        ranges = {name: range(end - len(part), end) for (name, part), end in zip(self.parts.items(), ends, strict=True)}
        size, counts = self.protocol.image_size, self.image_counts
        if not self.protocol.mosaics:
            return {name: imageset.whole_photos(self.photos, chosen, size) for name, chosen in ranges.items()}
        rng = np.random.default_rng([self.protocol.data_seed, 1])
        expanded = imageset.mosaics(self.photos, ranges["train"], self.protocol.mosaics, size, rng)
        unseen = imageset.mosaics(self.photos, ranges["unseen"], counts["unseen"], size, rng)
        return {"train": expanded[: counts["train"]], "test": expanded[counts["train"] :], "unseen": unseen}

    def save(self, folder: Path) -> None:
        for name, images in self.render().items():
            images.save(folder / name)
        photos = [
            {"name": photo.name, "path": photo.path, "part": name, "group": photo.group, "boxes": photo.boxes.tolist()}
            for name, part in self.parts.items()
            for photo in part
        ]
        write_json(folder / "photos.json", photos, indent=None)


def choose_photos(collection: Collection, protocol: Protocol, class_shares: Sequence[int]) -> Dataset:
    """`class_shares` are the paper's photos per class. Another number of classes shares the photos evenly."""
    classes = collection.classes
    shares = np.array(class_shares if len(class_shares) == len(classes) else [1] * len(classes))
    wanted = np.diff((shares.cumsum() * protocol.photos / shares.sum()).round(), prepend=0).clip(2).astype(int).tolist()
    rng = np.random.default_rng([protocol.data_seed, 0])
    drawn, unseen = splits.set_aside(collection, wanted, protocol.unseen_limit, rng)
    if protocol.mosaics:
        train, test = [photo for photos in drawn.values() for photo in photos], list[Photo]()
    else:
        train, test = splits.train_and_test(drawn, protocol.test_share, rng)
    parts = {"train": train, "test": test, "unseen": [photo for photos in unseen.values() for photo in photos]}
    used, held_out = splits.photos_per_class([*train, *test]), splits.photos_per_class(parts["unseen"])
    counts = [
        {"class": name, "wanted": wanted[label], "drawn": used[label], "unseen": held_out[label]}
        for label, name in enumerate(classes)
    ]
    return Dataset(classes, protocol, parts, counts)
