"""The numbers that turn photos into a paper's dataset."""

from dataclasses import dataclass


@dataclass(frozen=True)
class Protocol:
    image_size: int
    photos: int  # drawn for the paper's protocol, over all classes
    mosaics: int  # made before the split. With 0, whole photos are split.
    test_share: float
    unseen_limit: int = 1000
    data_seed: int = 0
