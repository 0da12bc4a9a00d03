"""What held, in a few lines, for the terminal and the top of the report."""

from collections import Counter
from collections.abc import Iterable
from statistics import fmean

from repro.report.judging import GainFinding, Judgement
from repro.report.measures import SET_NAMES


def _tally(words: Iterable[str]) -> str:
    return ", ".join(f"{count} {word}" for word, count in Counter(words).most_common())


def _gain_line(finding: GainFinding) -> str:
    parts = [] if finding.gain.points is None else [f"Claimed: {finding.gain.points:+g}."]
    for name in ("unseen", "test"):
        evidence = finding.evidence[name]
        reason = f" ({evidence.reason})" if evidence.reason else ""
        parts.append(f"{SET_NAMES[name]}: {', '.join(filter(None, (evidence.numbers, evidence.verdict)))}{reason}.")
    return f"{finding.claim}. {' '.join(parts)}"


def summary_lines(judgement: Judgement) -> list[str]:
    study, counts = judgement.study, judgement.counts
    paper, runs = study.paper, study.finished()
    measured = [finding for finding in counts if finding.measured]
    differing = [f"{x.claim} is {x.measured}, printed {x.printed}" for x in measured if x.verdict == "differs"]
    lines = [f"Counts and reductions: {len(measured) - len(differing)} of {len(measured)} measured ones match."]
    if differing:
        lines.append(f"These differ. {'. '.join(differing)}.")
    claimed = [finding for finding in judgement.gains if finding.gain.points is not None]
    because = f": {judgement.untested}" if judgement.untested else ""
    lines.append(f"Accuracy claims: {_tally(finding.verdict for finding in claimed)}{because}.")
    if judgement.untested:
        lines.append(f"At this scale, on unseen photos: {_tally(x.evidence['unseen'].verdict for x in claimed)}.")
    for finding in judgement.gains:
        gain = finding.gain
        is_main = (gain.model, gain.baseline, gain.measure) == (paper.improved, paper.baseline, "map50")
        if (is_main or gain.points is None) and finding.evidence["unseen"].numbers:
            lines.append(_gain_line(finding))
    if runs:
        test, unseen = (100 * fmean(run.score(name, "coco_map50") for run in runs) for name in ("test", "unseen"))
        lines.append(
            f"Over all runs, COCO's mAP@0.5 is {test:.1f} on the paper's test set and {unseen:.1f} on unseen photos."
        )
    return lines
