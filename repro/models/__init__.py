"""Network blocks, the detectors made of them, and their counts."""
