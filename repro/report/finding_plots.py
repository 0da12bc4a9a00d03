"""The report's own plots: the gap between the test sets, claims against intervals, and cost against latency."""

from typing import Any

import numpy as np

from repro.report import palette
from repro.report.judging import Judgement
from repro.report.measures import NAMES, SET_NAMES, in_printed_unit
from repro.report.style import Drawing, model_line, panels, readable
from repro.runs.run import TEST_SETS
from repro.runs.study import Study

_MARKS = {"test": {"color": palette.colour(0), "marker": "s"}, "unseen": {"color": palette.IMPROVED, "marker": "o"}}


def _label_rows(axes: Any, labels: list[str]) -> None:
    axes.set_yticks(range(len(labels)), map(readable, labels), fontsize=7.5)
    axes.set_ylim(len(labels) - 0.4, -0.6)
    axes.grid()


def _legend_above(axes: Any) -> None:
    handles, labels = axes.get_legend_handles_labels()
    unique = dict(zip(labels, handles, strict=True))
    axes.legend(unique.values(), unique.keys(), loc="lower right", bbox_to_anchor=(1, 1), ncols=3, columnspacing=1)


def gap(study: Study) -> Drawing | None:
    models = [model for model in (*study.paper.known_models, *study.added_models) if study.finished(model)]
    models = list(dict.fromkeys(models))
    if not models:
        return None
    figure, grid = panels(1, 1, 1.6 + 0.24 * len(models))
    axes, values = grid[0, 0], []
    for row, model in enumerate(models):
        scores = {name: [100 * run.score(name, "coco_map50") for run in study.finished(model)] for name in TEST_SETS}
        axes.plot([np.mean(each) for each in scores.values()], [row, row], color="#aaaaaa")
        for name, each in scores.items():
            axes.plot(each, [row] * len(each), "|", color=_MARKS[name]["color"], markersize=9)
            axes.plot(np.mean(each), row, linestyle="", label=SET_NAMES[name], markersize=5, **_MARKS[name])
        values.append({"model": study.title(model)} | {name: round(np.mean(each), 3) for name, each in scores.items()})
    _label_rows(axes, [study.title(model) for model in models])
    _legend_above(axes)
    axes.set(xlabel="mAP@0.5, %", xlim=(0, 101))
    return Drawing(figure, "The same weights, and COCO's formula on both sets. Ticks are single seeds.", values)


def claims(judgement: Judgement) -> Drawing | None:
    findings = [finding for finding in judgement.gains if finding.evidence["unseen"].numbers]
    if not findings:
        return None
    figure, grid = panels(1, 1, 1.7 + 0.26 * len(findings))
    axes, values = grid[0, 0], []
    axes.axvline(0, color="#555555", linewidth=0.8)
    for row, finding in enumerate(findings):
        if finding.gain.points is not None:
            axes.plot(finding.gain.points, row, "k|", markersize=13, markeredgewidth=1.8, label="Claimed", zorder=4)
        for shift, (name, evidence) in zip((-0.17, 0.17), finding.evidence.items(), strict=True):
            if evidence.bounds:
                axes.plot(evidence.bounds, [row + shift] * 2, color=_MARKS[name]["color"])
            axes.plot(
                [evidence.estimate], row + shift, linestyle="", label=SET_NAMES[name], markersize=3.5, **_MARKS[name]
            )
            numbers = (
                None if x is None else round(x, 3) for x in (evidence.estimate, *(evidence.bounds or (None, None)))
            )
            about = {
                "claim": finding.claim,
                "claimed": finding.gain.points,
                "scored_on": name,
                "verdict": evidence.verdict,
            }
            values.append(about | dict(zip(("measured", "low", "high"), numbers, strict=True)))
    _label_rows(axes, [finding.claim for finding in findings])
    _legend_above(axes)
    axes.set_xlabel("Gain, in points")
    return Drawing(figure, "Lines are paired 95% intervals over seeds and source photos. One seed gives none.", values)


def latency(study: Study) -> Drawing | None:
    """Bars, fastest first: models with equal counts would hide each other in a scatter plot."""
    timed = [model for model in study.manifest["models"] if "latency_ms" in study.counts(model)]
    models = sorted(timed, key=lambda model: study.counts(model)["latency_ms"])
    if not models:
        return None
    figure, grid = panels(1, 3, 1.4 + 0.24 * len(models), sharey=True)
    titles = {"latency_ms": "Latency, ms", "gflops": NAMES["gflops"], "parameters": "Parameters, millions"}
    for axes, (measure, title) in zip(grid[0], titles.items(), strict=True):
        lengths = [in_printed_unit(measure, study.counts(model)[measure]) for model in models]
        bars = axes.barh(range(len(models)), lengths, color=[model_line(study, model)["color"] for model in models])
        axes.bar_label(bars, fmt="%.1f", padding=2, fontsize=7)
        axes.set(xlabel=title, xlim=(0, 1.3 * max(lengths)))
    _label_rows(grid[0, 0], [study.title(model) for model in models])
    grid[0, 0].grid(False)
    values = [{"model": study.title(model)} | {name: study.counts(model)[name] for name in titles} for model in models]
    machines = "; ".join(sorted({study.counts(model)["latency_on"] for model in models}))
    return Drawing(figure, f"Full-size fused models on one 640 px image, without NMS. {machines}.", values)
