"""Writing all of some studies' outputs, unless nothing has changed since the last time."""

import json
from pathlib import Path

import repro
from repro.files import digest, write_json, write_text
from repro.report.tables import build_table
from repro.report.text_formats import render, write_table
from repro.runs.study import Study


def _inputs(studies: list[Study]) -> str:
    """All that the outputs depend on, this package's code included."""
    code = max(
        path.stat().st_mtime_ns for path in Path(repro.__file__).parent.glob("**/*") if path.suffix in (".py", ".html")
    )
    manifests = [study.manifest | {"updated": None} for study in studies]
    runs = [(run.folder.name, run.weights.exists()) for study in studies for run in study.finished()]
    return digest([code, manifests, runs, [study.dataset_folder.exists() for study in studies]])


def _stamps(out: Path, files: list[str]) -> dict[str, int | None]:
    return {file: (out / file).stat().st_mtime_ns if (out / file).exists() else None for file in files}


def _write_report(studies: list[Study], page: Path, out: Path) -> tuple[str, list[Path]]:
    from repro.report.judging import Judgement
    from repro.report.page import render_page
    from repro.report.summary import summary_lines

    judgements = [Judgement(study) for study in studies]
    html, figures = render_page(judgements, out)
    write_text(page, html)
    summary = ""
    for judgement in judgements:
        summary += f"{judgement.study.paper.name.capitalize()}: what held    {judgement.study.stamp()}\n"
        summary += "".join(f"- {line}\n" for line in summary_lines(judgement)) + "\n"
    return summary, [page, *(file for figure in figures for file in figure.parent.glob(f"{figure.stem}.*"))]


def publish(studies: list[Study], out: Path, with_tables: bool = True) -> str:
    """Writes the tables, figures and report, and returns what to print of them."""
    printed = ""
    for study in studies if with_tables else ():
        for number in study.paper.tables:
            table = build_table(study, number)
            write_table(table, study, number, out)
            printed += render(table, "text") + "\n"
    page = out / "runs" / f"report-{'+'.join(study.name for study in studies)}.html"
    receipt, inputs = page.with_name(f".{page.stem}.json"), _inputs(studies)
    last = json.loads(receipt.read_bytes()) if receipt.exists() else {}
    if last.get("inputs") != inputs or last["files"] != _stamps(out, list(last["files"])):
        summary, files = _write_report(studies, page, out)
        last = {"inputs": inputs, "summary": summary, "files": _stamps(out, [str(x.relative_to(out)) for x in files])}
        write_json(receipt, last)
    return f"{printed}{last['summary']}Report: {page}"
