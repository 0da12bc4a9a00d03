"""On the real Slurm that `make test-slurm` starts."""

import subprocess

import pytest
import torch

from tests.runs.test_faults import start, wait_for, weights
from tests.support import TINY, repro, repro_json

pytestmark = pytest.mark.slurm
ON_SLURM = ["--launcher", "slurm", "--gpus", "0", "--time", "10"]


@pytest.fixture
def arguments(photos):
    return ["--data", str(photos), "--models", "yolov8l", *TINY, "--set=mosaics=200", "--set=epochs=30"]


def test_a_preempted_job_resumes_to_the_same_weights(arguments, tmp_path):
    command = start("train", [*arguments, *ON_SLURM, "--cpus", "2"], tmp_path / "slurm")
    wait_for(tmp_path / "slurm", "checkpoint.pt")
    job = next(tmp_path.glob("slurm/runs/slurm/*.out")).name.split("_")[0]
    subprocess.run(["scancel", "--signal=USR2", job], check=True)  # Slurm's warning of pre-emption
    complaint = command.communicate(timeout=400)[1]
    assert command.returncode == 0, complaint
    assert "Requeued" in "".join(log.read_text() for log in tmp_path.glob("slurm/runs/slurm/*.out"))
    repro("train", *arguments, "--out", tmp_path / "local")
    assert all(map(torch.equal, weights(tmp_path / "slurm"), weights(tmp_path / "local")))


def test_a_sweep_is_one_array(arguments, tmp_path):
    more = ["--set=epochs=1", "--seeds", 3, "--cpus", 1, "--partition", "main", "--out", tmp_path]
    result = repro("all", *arguments, *ON_SLURM, *more)
    assert "Submitted 3 runs" in result.stderr and "3 seeds" in result.stdout
    assert [run["state"] for run in repro_json("status", "--out", tmp_path)[0]["runs"]] == ["done"] * 3


def test_a_misspelt_partition(arguments, tmp_path):
    result = repro("train", *arguments, *ON_SLURM, "--partition", "mian", "--out", tmp_path, fails=True)
    assert "partition" in result.stderr.splitlines()[-1]
