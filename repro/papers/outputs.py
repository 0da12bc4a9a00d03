"""The kinds of table and figure that a paper can declare. `repro.report` draws them."""

from collections.abc import Callable
from dataclasses import dataclass

from repro.papers.settings import Settings

Printed = dict[str, dict[str, str]]  # model -> measure -> the value as the paper prints it


def printed_rows(columns: str, rows: dict[str, str]) -> Printed:
    return {model: dict(zip(columns.split(), row.split(), strict=True)) for model, row in rows.items()}


@dataclass(frozen=True)
class Output:
    title: str


@dataclass(frozen=True)
class ResultTable(Output):
    printed: Printed
    notes: tuple[str, ...] = ()
    open_ended: bool = False  # Models that the paper lacks get rows here.


@dataclass(frozen=True)
class RecallTable(Output):
    printed: Printed  # by the paper's class names, in the order of a study's classes


@dataclass(frozen=True)
class SettingsTable(Output):
    rows: tuple[tuple[str, str, Callable[[Settings], str]], ...]  # label, printed, as run


@dataclass(frozen=True)
class TextTable(Output):
    header: tuple[str, ...]
    rows: tuple[tuple[str, ...], ...]


@dataclass(frozen=True)
class Plot(Output):
    models: tuple[str, ...]
    open_ended: bool = False


class EpochCurves(Plot):
    """Precision, recall and mAP after each epoch."""


class PrecisionRecall(Plot):
    """A panel for each model, and a curve for each class."""


@dataclass(frozen=True)
class ConfidenceCurves(Plot):
    """F1, precision and recall against confidence."""

    printed_peaks: Printed | None = None


class Confusion(Plot):
    """A confusion matrix."""


class Samples(Output):
    """Photos of each class."""


class Mosaics(Output):
    """Training images with their boxes."""


class DetectionExamples(Plot):
    """The same test images under each model."""


class GradCam(Plot):
    """Heat maps of the backbone's last layer."""


@dataclass(frozen=True)
class Diagram(Output):
    """A module of `model`, traced as it runs."""

    model: str
    module: str  # the class name of the first such module, or Detector for the whole network
    boxes: tuple[str, ...]  # the classes that are drawn as one box, and not opened
    operations: bool = False  # Draw every tensor operation, not only those that join paths.


@dataclass(frozen=True)
class Workflow(Output):
    """The study's steps, with its real numbers."""


@dataclass(frozen=True)
class AttentionCost(Output):
    channels: int
    window: int


@dataclass(frozen=True)
class ShiftedWindows(Output):
    window: int
