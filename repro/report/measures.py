"""How each measure is named and written."""

from decimal import Decimal
from statistics import fmean, stdev

NAMES = {
    "parameters": "Parameters",
    "gflops": "GFLOPs",
    "size_mib": "Size, MiB",
    "map50": "mAP@0.5",
    "map50_95": "mAP@0.5:0.95",
    "precision": "Precision",
    "recall": "Recall",
    "f1": "F1",
}
SET_NAMES = {"test": "Paper's test set", "unseen": "Unseen photos"}


def in_printed_unit(measure: str, value: float) -> float:
    return value / 1e6 if measure == "parameters" else value


def count_text(measure: str, value: float) -> str:
    return f"{value / 1e6:.2f} M" if measure == "parameters" else f"{value:.1f}"


def last_place(printed: str) -> float:
    """One unit in the last digit of a printed value."""
    return 10.0 ** int(Decimal(printed).as_tuple().exponent)


def mean_and_spread(shares: list[float]) -> tuple[float | None, float | None]:
    """In per cent. The spread is the standard deviation over seeds, which one seed lacks."""
    return 100 * fmean(shares) if shares else None, 100 * stdev(shares) if len(shares) > 1 else None


def score_text(shares: list[float]) -> str:
    return " ± ".join(f"{value:.1f}" for value in mean_and_spread(shares) if value is not None)
