"""Drawing a paper's numbered figures."""

import importlib
from pathlib import Path

from repro.errors import UserError
from repro.papers import outputs
from repro.report import style
from repro.runs.study import Study

# By name, so that one plot does not wait for the imports of all the others.
_DRAWERS = {
    outputs.EpochCurves: "curve_plots.by_epoch",
    outputs.PrecisionRecall: "curve_plots.precision_recall",
    outputs.ConfidenceCurves: "curve_plots.by_confidence",
    outputs.Confusion: "curve_plots.confusion",
    outputs.Samples: "photo_figures.samples",
    outputs.Mosaics: "photo_figures.mosaics",
    outputs.DetectionExamples: "photo_figures.detections",
    outputs.GradCam: "photo_figures.heat_maps",
    outputs.Diagram: "schematics.network",
    outputs.Workflow: "schematics.workflow",
    outputs.AttentionCost: "schematics.attention_cost",
    outputs.ShiftedWindows: "schematics.shifted_windows",
}

Numbered = tuple[str, int]  # a study's name and a figure's number


def figure_title(study: Study, number: int) -> str:
    return f"{study.paper.name.capitalize()}, Figure {number}: {study.paper.figures[number].title}"


def _write_figure(study: Study, number: int, path: Path) -> None:
    spec = study.paper.figures[number]
    module, function = _DRAWERS[type(spec)].split(".")
    draw = getattr(importlib.import_module(f"repro.report.{module}"), function)
    style.prepare_fonts(study)
    if not isinstance(spec, outputs.Plot):
        style.save(draw(study, spec), figure_title(study, number), study.stamp(), path)
        return
    models = [
        model for model in (*spec.models, *(study.added_models if spec.open_ended else ())) if study.finished(model)
    ]
    if not models:
        raise UserError(f"it needs a finished run. Run `repro all` with --models {','.join(spec.models)}")
    style.save(draw(study, spec, models), figure_title(study, number), study.stamp(models), path)


def write_figures(chosen: list[tuple[Study, int]], out: Path) -> tuple[dict[Numbered, Path], dict[Numbered, str]]:
    """The PNG of each figure that was drawn, and what to do about each that was not."""
    drawn, missing = {}, {}
    for study, number in chosen:
        path = out / "figures" / study.name / f"figure{number}.png"
        try:
            _write_figure(study, number, path)
            drawn[study.name, number] = path
        except UserError as error:
            missing[study.name, number] = f"Figure {number} of {study.name} is not drawn: {error}"
    return drawn, missing
