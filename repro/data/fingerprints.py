"""Each photo's hash and size, checked once and cached until its file changes."""

import hashlib
import os
import zipfile
from contextlib import suppress
from pathlib import Path

import numpy as np

from repro.data import images
from repro.files import atomic, cache_folder, digest
from repro.machine import in_threads

FINGERPRINT = np.dtype(
    [
        ("stamp", "S32"),
        ("digest", "S32"),  # empty where the file is not a readable image
        ("size", "i4", 2),
        ("orientation", "u1"),
    ]
)


def _stamp(path: str) -> bytes:
    status = os.stat(path)  # noqa: PTH116
    text = f"{path!r} {status.st_size} {status.st_mtime_ns} {status.st_ctime_ns}"
    return hashlib.sha256(text.encode()).hexdigest()[:32].encode()


def _measure(path: str) -> tuple:
    try:
        with Path(path).open("rb") as stream:
            content = hashlib.file_digest(stream, "sha256").hexdigest()[:32]
        _, size, orientation = images.decode(path, at_least=1)
    except images.UNREADABLE:
        return _stamp(path), "", (0, 0), 1
    return _stamp(path), content, size, orientation if orientation in range(1, 9) else 1


def fingerprints(paths: list[str], dataset: Path) -> np.ndarray:
    """One FINGERPRINT for each path."""
    cache = cache_folder("fingerprints") / f"{digest([str(dataset.resolve()), FINGERPRINT.descr])}.npz"
    known = np.zeros(0, FINGERPRINT)
    with suppress(OSError, ValueError, EOFError, zipfile.BadZipFile), np.load(cache) as stored:
        known = stored["fingerprints"]
    rows = {stamp: row for row, stamp in enumerate(known["stamp"].tolist())}
    found = np.array([rows.get(_stamp(path), -1) for path in paths], int)
    result = np.zeros(len(paths), FINGERPRINT)
    result[found >= 0] = known[found[found >= 0]]
    if missing := np.flatnonzero(found < 0).tolist():
        result[missing] = in_threads(_measure, [paths[index] for index in missing], "Reading photos")
        with atomic(cache) as scratch:
            np.savez(scratch, fingerprints=result)
    return result
