"""A figure that cannot be drawn says what to do, and doing that draws it."""

import re
import shlex
import shutil
import sys

import pytest

from repro.runs.study import Study
from tests.support import TINY, repro


@pytest.fixture
def typed(monkeypatch):
    """Runs a command as a shell would, so that the study stores it."""

    def run(*words):
        monkeypatch.setattr(sys, "argv", ["repro", *map(str, words)])
        repro(*words)

    return run


def test_photo_figures_without_their_photos_or_weights(typed, photos, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr("repro.cli.studies._publish", lambda *_: [])  # Only the figures below are wanted.
    shutil.copytree(photos, "old place")
    same = ["--models", "yolov8l", "--study", "mine", "--out", "my runs", *TINY, "--set=mosaics=20"]
    for stage in ("train", "evaluate"):
        typed(stage, "--data", "old place", *same)

    def complaint(number):
        return repro("figure", "--paper", "tobacco", "--figure", number, "--out", "my runs", fails=True).stderr

    def follow(advice):
        typed(*shlex.split(advice.partition("run: repro")[2]))

    shutil.rmtree("my runs/runs/datasets")
    follow(complaint(2))
    repro("figure", "--paper", "tobacco", "--figure", 2, "--out", "my runs")

    next(tmp_path.glob("my runs/runs/records/*/weights.safetensors")).unlink()
    follow(complaint(15))
    repro("figure", "--paper", "tobacco", "--figure", 15, "--out", "with-photos")

    shutil.move("old place", "new place")
    shutil.rmtree(re.search("delete (.*), and", complaint(1))[1])
    typed("all", "--data", "new place", *same)
    repro("figure", "--paper", "tobacco", "--figure", 1, "--out", "my runs")


@pytest.mark.parametrize(
    "options",
    ["--data '/home/a b/rice' --out '/home/a b'", "'--out=/home/a b' '--data=/home/a b/rice' --study=mine"],
)
def test_a_changed_command_keeps_no_part_of_the_old_values(options, tmp_path):
    study = Study(tmp_path, {"command": f"repro evaluate --classes 'a b,c' {options} --set epochs=6"})
    changed = study.command_with(data="my rice", study=None, out=None)
    assert changed == "repro all --classes 'a b,c' --set epochs=6 --data 'my rice'"
