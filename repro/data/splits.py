"""Setting the unseen photos aside, and drawing a paper's photos from the rest."""

from collections import Counter, defaultdict
from collections.abc import Iterable, Sequence
from typing import NamedTuple

import numpy as np

from repro.data.photos import Collection, Photo
from repro.errors import UserError

UNSEEN_SHARE = 0.2
MIN_DISTINCT_PHOTOS = 5
BACKGROUND = -1


class Split(NamedTuple):
    """Photos by class. A group of copies counts toward the rarest class in it."""

    drawn: dict[int, list[Photo]]
    unseen: dict[int, list[Photo]]


def photos_per_class(photos: Iterable[Photo]) -> Counter[int]:
    return Counter(label for photo in photos for label in set(photo.labels))


def _groups_by_class(photos: list[Photo]) -> dict[int, list[list[Photo]]]:
    groups = defaultdict(list)
    for photo in photos:
        groups[photo.group].append(photo)
    frequency = photos_per_class(photos)
    by_class = defaultdict(list)
    for group in groups.values():
        labels = {label for photo in group for label in photo.labels}
        by_class[min(labels, key=lambda label: (frequency[label], label), default=BACKGROUND)].append(group)
    return by_class


def distinct_photos(collection: Collection) -> Counter[int]:
    """How many groups of copies show each class."""
    return Counter(
        label for label, _ in {(label, photo.group) for photo in collection.photos for label in photo.labels}
    )


def set_aside(collection: Collection, wanted: Sequence[int], unseen_limit: int, rng: np.random.Generator) -> Split:
    """A fifth of each class is unseen, by whole groups, and so is whatever exceeds the `wanted` photos."""
    distinct = distinct_photos(collection)
    for label, name in enumerate(collection.classes):
        if distinct[label] < MIN_DISTINCT_PHOTOS:
            raise UserError(
                f"Class '{name}' has {distinct[label]} distinct photos, too few to split: it needs "
                f"{MIN_DISTINCT_PHOTOS}. Leave it out, or merge it, with --classes."
            )
    split = Split({}, {})
    for label, groups in sorted(_groups_by_class(collection.photos).items()):
        quota = min(wanted) if label == BACKGROUND else wanted[label]
        rest = [groups[index] for index in rng.permutation(len(groups))]
        total = left = sum(map(len, groups))
        unseen: list[Photo] = []
        while len(rest) > 1 and (total - left < UNSEEN_SHARE * total or left - len(rest[-1]) >= quota):
            left -= len(rest[-1])
            unseen += rest.pop()
        split.drawn[label] = [photo for group in rest for photo in group][:quota]
        split.unseen[label] = unseen[: max(unseen_limit // len(wanted), 1)]
    return split


def train_and_test(
    drawn: dict[int, list[Photo]], test_share: float, rng: np.random.Generator
) -> tuple[list[Photo], list[Photo]]:
    """An even share of each class is for testing. Copies may fall on both sides, as in a paper's own split."""
    train, test = list[Photo](), list[Photo]()
    for photos in drawn.values():
        due = round((len(train) + len(test) + len(photos)) * test_share) - len(test)
        count = min(max(due, 1), len(photos) - 1)
        shuffled = [photos[index] for index in rng.permutation(len(photos))]
        test += shuffled[:count]
        train += shuffled[count:]
    return train, test
