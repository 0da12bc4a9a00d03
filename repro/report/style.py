"""The one look of all figures, and saving them so that the same records give the same bytes."""

from pathlib import Path
from typing import Any, NamedTuple

import matplotlib
import numpy as np
from matplotlib.figure import Figure
from matplotlib.font_manager import FontProperties, fontManager

from repro.files import atomic
from repro.report import palette
from repro.report.fonts import DEFAULT, font_for
from repro.report.text_formats import as_csv, write_csv
from repro.runs.study import Study

WIDTH = 7.2  # inches: a page's text width
_DASHES = ("-", (0, (4, 1.5)), (0, (1, 1)), (0, (5, 1, 1, 1)))

matplotlib.rcParams.update(
    {
        "font.family": ["DejaVu Sans"],
        "font.size": 8.5,
        "axes.titlesize": 9,
        "legend.fontsize": 7.5,
        "legend.frameon": False,
        "axes.spines.top": False,
        "axes.spines.right": False,
        "grid.color": "#e6e6e6",
        "axes.axisbelow": True,
        "lines.linewidth": 1.2,
        "text.parse_math": False,  # A class may be called "$5".
    }
)


class Drawing(NamedTuple):
    figure: Figure
    note: str = ""
    values: list[dict[str, Any]] | None = None  # what a plot shows, for its CSV


def readable(text: str) -> str:
    """`text`, with a font that can draw it among the fallbacks."""
    file, text = font_for(text)
    if file != DEFAULT and (family := FontProperties(fname=file).get_name()) not in matplotlib.rcParams["font.family"]:
        fontManager.addfont(file)
        matplotlib.rcParams["font.family"] = [*matplotlib.rcParams["font.family"], family]
    return text


def prepare_fonts(study: Study) -> None:
    """Call before drawing: a label keeps the fonts that were known when it was made."""
    matplotlib.rcParams["font.family"] = ["DejaVu Sans"]
    for text in (*study.classes, *study.added_models, study.data["name"]):
        readable(text)


def panels(rows: int, columns: int, height: float, width: float = WIDTH, **shared: Any) -> tuple[Figure, np.ndarray]:
    figure = Figure((width, height), layout="constrained")
    return figure, figure.subplots(rows, columns, squeeze=False, **shared)


def model_line(study: Study, model: str) -> dict[str, Any]:
    """A model looks the same in every figure of its paper."""
    paper = study.paper
    if model in (paper.baseline, paper.improved):
        return {
            "color": palette.BASELINE if model == paper.baseline else palette.IMPROVED,
            "linewidth": 1.6,
            "zorder": 3,
        }
    others = [
        name
        for name in dict.fromkeys([*paper.known_models, *study.added_models])
        if name not in (paper.baseline, paper.improved)
    ]
    return class_line(others.index(model))


def class_line(index: int) -> dict[str, Any]:
    return {"color": palette.colour(index), "linestyle": _DASHES[index // 3 % len(_DASHES)]}


def band(axes: Any, x: np.ndarray, per_seed: np.ndarray, **line: Any) -> Any:
    """The mean over seeds, within their range."""
    if len(per_seed) > 1:
        axes.fill_between(x, per_seed.min(0), per_seed.max(0), color=line["color"], alpha=0.15, linewidth=0)
    return axes.plot(x, per_seed.mean(0), **line)[0]


def save(drawing: Drawing, title: str, stamp: str, path: Path) -> None:
    """Writes `path` as PNG and PDF, and as CSV for a plot."""
    figure = drawing.figure
    figure.suptitle(title, x=0.01, ha="left", fontsize=10, fontweight="bold", wrap=True)
    footer = readable("\n".join(filter(None, (drawing.note, stamp))))
    figure.supxlabel(footer, x=0.01, ha="left", fontsize=7, color="#555555", wrap=True)
    for suffix, metadata in (
        (".png", {"Software": None}),
        (".pdf", {"Creator": None, "Producer": None, "CreationDate": None}),
    ):
        with atomic(path.with_suffix(suffix)) as scratch:
            figure.savefig(scratch, dpi=160, metadata=metadata)
        figure.set_layout_engine("none")  # The layout is the slow part, and both files share it.
    if drawing.values:
        write_csv(path.with_suffix(".csv"), as_csv([row | {"study": stamp} for row in drawing.values]))
