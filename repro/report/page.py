"""The report: one HTML file that needs no other."""

import base64
from pathlib import Path
from typing import Any

import jinja2

from repro.report import finding_plots, style
from repro.report.figures import figure_title, write_figures
from repro.report.judging import Judgement
from repro.report.summary import summary_lines
from repro.report.tables import build_table
from repro.runs.study import Study


def _embedded(path: Path) -> str:
    return f"data:image/png;base64,{base64.b64encode(path.read_bytes()).decode()}"


def _own_plots(judgement: Judgement, out: Path) -> dict[str, Path]:
    study, paths = judgement.study, {}
    style.prepare_fonts(study)
    for name, title, drawing in (
        ("gap", "the paper's test set against unseen photos", finding_plots.gap(study)),
        ("claims", "claimed gains against measured ones", finding_plots.claims(judgement)),
        ("latency", "latency against counts", finding_plots.latency(study)),
    ):
        if drawing:
            paths[name] = out / "figures" / study.name / f"{name}.png"
            stamp = study.stamp(None if name == "latency" else list(study.manifest["models"]))
            style.save(drawing, f"{study.paper.name.capitalize()}: {title}", stamp, paths[name])
    return paths


def _provenance(study: Study) -> dict[str, str]:
    records = [run.record for run in study.finished()]
    seeds = {model: ", ".join(str(run.seed) for run in study.finished(model)) for model in study.manifest["models"]}
    photos = (
        f"{row['class']}: {row['drawn']} of {row['wanted']} wanted, {row['unseen']} unseen"
        for row in study.data["photos"]
    )
    return {
        "Study": study.name,
        "Command": study.manifest["command"],
        "Photos": "; ".join(photos),
        "Images": ", ".join(f"{count} {name}" for name, count in study.data["images"].items()),
        "Seeds": "; ".join(f"{study.title(model)}: {listed or 'none finished'}" for model, listed in seeds.items()),
        "Hardware": "; ".join(sorted({"{device}, threads a run: {threads}".format(**x["hardware"]) for x in records})),
        "Versions": ", ".join(sorted({f"{name} {number}" for x in records for name, number in x["versions"].items()})),
        "Settings": ", ".join(f"{key}={value}" for key, value in study.manifest["settings"].items()),
    }


def _section(judgement: Judgement, out: Path) -> dict[str, Any]:
    study = judgement.study
    drawn, missing = write_figures([(study, number) for number in study.paper.figures], out)
    return {
        "study": study,
        "name": study.paper.name.capitalize(),
        "stamp": study.stamp(list(study.manifest["models"])),
        "summary": summary_lines(judgement),
        "judgement": judgement,
        "plots": _own_plots(judgement, out),
        "tables": [build_table(study, number) for number in study.paper.tables],
        "figures": {figure_title(study, number): path for (_, number), path in drawn.items()},
        "missing": list(missing.values()),
        "provenance": _provenance(study),
    }


def render_page(judgements: list[Judgement], out: Path) -> tuple[str, list[Path]]:
    """The page, and the figures that were drawn for it."""
    sections = [_section(judgement, out) for judgement in judgements]
    pages = jinja2.Environment(
        loader=jinja2.PackageLoader("repro.report", "."), autoescape=True, undefined=jinja2.StrictUndefined
    )
    pages.filters["embedded"] = _embedded
    figures = [path for section in sections for kind in ("plots", "figures") for path in section[kind].values()]
    return pages.get_template("page.html").render(sections=sections), figures
