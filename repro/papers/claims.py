"""A paper's quantitative claims, as data."""

from dataclasses import dataclass
from decimal import Decimal

from repro.papers.outputs import Printed

COUNTS = ("parameters", "gflops", "size_mib")
SCORES = ("map50", "map50_95", "precision", "recall", "f1")


@dataclass(frozen=True)
class Count:
    model: str
    measure: str
    printed: str
    source: str


@dataclass(frozen=True)
class Reduction:
    model: str
    baseline: str
    measure: str
    printed: str  # per cent
    source: str


@dataclass(frozen=True)
class Gain:
    model: str
    baseline: str
    measure: str  # one of SCORES, or class_recall
    points: float | None  # None for a comparison that the paper does not make
    source: str
    label: int | None = None  # the class of a class_recall


Claim = Count | Reduction | Gain


def counts_in(printed: Printed, source: str) -> list[Count]:
    return [
        Count(model, measure, value, source)
        for model, row in printed.items()
        for measure, value in row.items()
        if measure in COUNTS
    ]


def difference(printed: Printed, model: str, baseline: str, column: str) -> float:
    return float(Decimal(printed[model][column]) - Decimal(printed[baseline][column]))


def gains_in(printed: Printed, model: str, baseline: str, source: str) -> list[Gain]:
    """Each score in which the table puts `model` level with `baseline` or ahead."""
    points = {name: difference(printed, model, baseline, name) for name in SCORES if name in printed[model]}
    return [Gain(model, baseline, name, gain, source) for name, gain in points.items() if gain >= 0]
