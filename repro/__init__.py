"""Reproduce two pest-detection papers, from photos to tables, figures and verdicts."""

__version__ = "0.3.0"
