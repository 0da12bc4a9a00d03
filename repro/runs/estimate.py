"""Roughly how long the runs that are left will take."""

from statistics import fmean, median

from repro.machine import cores
from repro.runs.run import Run
from repro.runs.study import Study

# For a study with no finished run: seconds to train one pixel at full width, in bf16 on one core.
_CORE_SECONDS_PER_PIXEL = 3e-6
_CORES_PER_GPU = 300  # a guess
_SECONDS_BESIDE_EPOCHS = 12  # A run's start and its final scoring, which are nearly half of a demo run.


def _core_seconds(study: Study) -> float:
    settings = study.settings
    pixels = study.data["images"]["train"] * settings.recipe.epochs * settings.protocol.image_size**2
    return pixels * _CORE_SECONDS_PER_PIXEL * settings.design.width**1.5 * (1 if settings.precision != "fp32" else 2)


def seconds_left(study: Study, runs: list[Run], devices: list[str]) -> float:
    """From the study's finished runs where it has any."""
    on_cpu = devices == ["cpu"]
    workers = cores() if on_cpu else len(devices)

    def cost(run: Run) -> float:
        threads = run.record["hardware"]["threads"] if on_cpu else 1
        seconds = [epoch["seconds"] for epoch in run.record["history"]]
        return threads * len(seconds) * median(seconds)  # A machine may have slept through an epoch.

    if study.finished():
        epochs = sum(fmean(map(cost, study.finished(run.model) or study.finished())) for run in runs)
    else:
        epochs = len(runs) * _core_seconds(study) / (1 if on_cpu else _CORES_PER_GPU)
    return (epochs + len(runs) * _SECONDS_BESIDE_EPOCHS) / workers


def duration(seconds: float) -> str:
    if seconds < 90:
        return f"{seconds:.0f} s"
    return f"{seconds / 60:.0f} min" if seconds < 5400 else f"{seconds / 3600:.1f} h"
