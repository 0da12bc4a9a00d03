"""Colours that stay apart for the colour-blind, from the sets of Okabe and Ito and of Paul Tol."""

COLOURS = (
    *("#0072B2", "#E69F00", "#009E73", "#CC79A7", "#56B4E9", "#882255"),
    *("#999933", "#332288", "#44AA99", "#AA4499", "#777777"),
)
BASELINE, IMPROVED = "#000000", "#D55E00"


def colour(index: int) -> str:
    return COLOURS[index % len(COLOURS)]
