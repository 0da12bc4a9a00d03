import shutil
from dataclasses import replace

import numpy as np
import pytest
from PIL import Image

from repro.data.dataset import choose_photos
from repro.data.imageset import mosaics, whole_photos
from repro.data.photos import Collection, Photo
from repro.data.protocol import Protocol
from repro.data.reading import read_dataset
from repro.data.selection import select_classes
from repro.errors import UserError
from repro.papers import PAPERS

TOBACCO, PEST = (PAPERS[name].profiles["paper"].protocol for name in ("tobacco", "pest"))
SHARES = PAPERS["tobacco"].class_photos


def collection(counts, groups=None):
    labels = np.repeat(range(len(counts)), counts)
    photos = [
        Photo(
            f"{n}", "", f"{n}", (9, 9), np.array([[label, 0.1, 0.1, 0.9, 0.9]]), n if groups is None else int(groups[n])
        )
        for n, label in enumerate(labels)
    ]
    return Collection("made", "YOLO", [f"Class {n}" for n in range(len(counts))], list(range(len(counts))), photos, [])


def test_the_papers_counts():
    tobacco = choose_photos(collection([174, 647, 879, 160]), TOBACCO, SHARES)
    assert [row["drawn"] for row in tobacco.counts] == [102, 143, 113, 102]
    assert tobacco.image_counts == {"train": 3200, "test": 800, "unseen": 800}
    pest = choose_photos(collection([420] * 10), PEST, PAPERS["pest"].class_photos)
    assert pest.image_counts == {"train": 1178, "test": 131, "unseen": 1000}


def test_a_shortfall_takes_all_but_the_unseen_fifth_and_says_so():
    dataset = choose_photos(collection([100, 200, 200, 200]), TOBACCO, SHARES)
    assert dataset.counts[0] == {"class": "Class 0", "wanted": 102, "drawn": 80, "unseen": 20}
    assert dataset.shortfalls == ["Class 0 has 80 of the 102 photos wanted"]


def test_counts_are_of_labels_where_copies_are_filed_under_two_classes():
    dataset = choose_photos(collection([100, 10], np.r_[np.arange(100) // 2, :10]), PEST, ())
    assert [row["drawn"] + row["unseen"] for row in dataset.counts] == [100, 10]


@pytest.mark.parametrize("seed", range(25))
def test_no_group_is_on_both_sides(seed):
    rng = np.random.default_rng(seed)
    counts = rng.integers(30, 200, 4)
    source = collection(counts, rng.integers(0, counts.sum(), counts.sum()))
    parts = choose_photos(source, replace((TOBACCO, PEST)[seed % 2], data_seed=seed), SHARES).parts
    assert not {photo.group for photo in parts["unseen"]} & {photo.group for photo in parts["train"] + parts["test"]}
    assert len(parts["unseen"]) >= counts.sum() / 5


def test_a_class_too_small_to_split():
    with pytest.raises(UserError, match="'Class 1' has 3 distinct photos"):
        choose_photos(collection([50, 3]), TOBACCO, SHARES)


def test_the_dataset_depends_on_the_seed_and_not_on_the_files_order(photos, tmp_path):
    shutil.copy(photos / "classes.txt", tmp_path)
    for number, image in enumerate(sorted((photos / "images").iterdir(), reverse=True)):
        shutil.copy(image, tmp_path / f"{number}.jpg")
        shutil.copy(photos / "labels" / f"{image.stem}.txt", tmp_path / f"{number}.txt")
    protocol = Protocol(64, 30, 20, 0.2)
    first, renamed = (choose_photos(read_dataset(path), protocol, ()) for path in (photos, tmp_path))
    assert first.key == renamed.key != choose_photos(read_dataset(photos), replace(protocol, data_seed=1), ()).key
    built = first.render()
    assert all(np.array_equal(built[name].images, part.images) for name, part in renamed.render().items())
    assert not set(built["unseen"].groups.ravel()) & {*built["train"].groups.ravel(), *built["test"].groups.ravel()}


@pytest.mark.parametrize("mosaic", [False, True])
def test_boxes_frame_their_objects_and_know_their_photo(mosaic, tmp_path):
    rng, photos = np.random.default_rng(0), []
    for n in range(8):
        size = rng.integers(100, 400, 2)
        corners = (np.concatenate((rng.uniform(0.1, 0.4, 2), rng.uniform(0.6, 0.9, 2))) * np.tile(size, 2)).astype(int)
        image = Image.new("RGB", size.tolist())
        image.paste((255, 30 * n, 0), corners.tolist())
        image.save(tmp_path / f"{n}.png")
        photos.append(
            Photo("", str(tmp_path / f"{n}.png"), "", image.size, np.array([[n, *corners / np.tile(size, 2)]]), n)
        )
    data = mosaics(photos, range(8), 2, 128, rng) if mosaic else whole_photos(photos, range(8), 128)
    boxes = [(index, box) for index in range(len(data)) for box in data.boxes[index] if box[0] >= 0]
    assert len(boxes) == 8
    for index, (label, *corners) in boxes:
        rows, columns = np.nonzero(np.abs(data.images[index] - np.array([255, 30 * label, 0])).max(-1) < 12)
        assert np.allclose([columns.min(), rows.min(), columns.max() + 1, rows.max() + 1], corners, atol=1.6)
        assert data.group_at(np.array([index]), np.array([corners])) == label


def test_choosing_merging_and_renaming_classes():
    chosen = select_classes(collection([1, 2, 3, 4]), "3, worm=0+class 1")
    assert chosen.classes == ["Class 3", "worm"]
    assert np.bincount([photo.labels[0] for photo in chosen.photos]).tolist() == [4, 3]


@pytest.mark.parametrize(
    ("text", "cause"), [("clas 1", "Did you mean 'Class 1'"), ("9", "0 to 1"), ("0,0", "twice"), (",", "empty")]
)
def test_slips_in_classes(text, cause):
    with pytest.raises(UserError, match=cause):
        select_classes(collection([1, 1]), text)
