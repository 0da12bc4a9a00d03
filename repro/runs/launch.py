"""Running jobs on this machine, each in a process of its own, so that one's death spares the others."""

import multiprocessing
import os
import signal
import sys
import threading
import time
from collections import deque
from contextlib import suppress
from multiprocessing.connection import Connection, wait
from typing import Any, NamedTuple

from tqdm import tqdm

from repro.files import write_text
from repro.machine import cores, note
from repro.runs.estimate import duration
from repro.runs.job import Job, Stage

_NARROW = 0.5  # Up to this width, one run on each core beats one run on all cores.
_LOG_SECONDS = 60


class Slot(NamedTuple):
    device: str
    threads: int


def slots_for(jobs: list[Job], devices: list[str]) -> list[Slot]:
    """From all of a command's jobs, done or not: the thread count shapes the weights, so a rerun must match."""
    if devices == ["cpu"] and all(job.settings.design.width <= _NARROW for job in jobs):
        devices = devices * min(cores(), len(jobs))
    return [Slot(device, max(cores() // len(devices), 1)) for device in devices]


def _die_with_parent() -> None:
    if parent := multiprocessing.parent_process():
        parent.join()
        os._exit(1)


def _child(job: Job, stage: Stage, slot: Slot, parent: Connection) -> None:
    """Sends shares of progress, and at last the cause of a failure or None."""
    signal.signal(signal.SIGINT, signal.SIG_IGN)
    threading.Thread(target=_die_with_parent, daemon=True).start()
    from repro.runs.worker import work

    parent.send(work(job, stage, slot.device, slot.threads, parent.send))


def _context() -> Any:
    import repro.opencv  # noqa: F401 (a missing library is then one message, not a crash in every worker)

    if "forkserver" not in multiprocessing.get_all_start_methods():
        return multiprocessing.get_context("spawn")
    from multiprocessing import forkserver

    context = multiprocessing.get_context("forkserver")
    context.set_forkserver_preload(["repro.runs.worker", "torch._dynamo"])  # Optimisers import the second.
    on_interrupt = signal.signal(signal.SIGINT, signal.SIG_IGN)  # Ctrl-C during its imports would print a traceback.
    forkserver.ensure_running()
    signal.signal(signal.SIGINT, on_interrupt)
    return context


def describe_end(job: Job, failure: str | None) -> str:
    run = job.run
    if failure:
        return f"{run.label} FAILED: {failure}"
    if not run.done:
        return f"{run.label}: trained"
    test, unseen = (100 * run.score(name, "map50") for name in ("test", "unseen"))
    return f"{run.label}: mAP@0.5 {test:.1f} on the paper's test set, {unseen:.1f} on unseen photos"


class _Progress:
    """A bar on a terminal, and a line a minute in a log."""

    def __init__(self, count: int) -> None:
        self.shares: dict[int, tuple[float, float]] = {}  # each job's first and latest share
        self.count, self.started = count, time.monotonic()
        self.logged = self.started
        self.bar = tqdm(total=count, bar_format="{percentage:3.0f}%|{bar}| {desc}", leave=False, disable=None)

    def update(self, job: Job, share: float) -> None:
        self.shares[id(job)] = self.shares.get(id(job), (share,))[0], share
        done, now = sum(latest for _, latest in self.shares.values()), time.monotonic()
        gained = done - sum(first for first, _ in self.shares.values())
        left = f"about {duration((now - self.started) * (self.count - done) / gained)} left" if gained else ""
        self.bar.set_description_str(left, refresh=False)
        self.bar.update(done - self.bar.n)
        if self.bar.disable and left and now - self.logged > _LOG_SECONDS:
            note(f"{done / self.count:.0%} trained, {left}")
            self.logged = now


def launch(jobs: list[Job], stage: Stage, slots: list[Slot]) -> list[Job]:
    """Returns the jobs that failed. Those that another command is doing come last, and are waited for."""
    waiting, free, context = deque(jobs), deque(slots), _context()
    active: dict[Any, tuple[Job, Slot, Any]] = {}
    failed, progress = [], _Progress(len(jobs))
    try:
        while waiting or active:
            while waiting and free:
                job, slot = next((job for job in waiting if job.run.state != "running"), waiting[0]), free.popleft()
                waiting.remove(job)
                ours, theirs = context.Pipe(duplex=False)
                process = context.Process(target=_child, args=(job, stage, slot, theirs))
                process.start()
                theirs.close()
                active[ours] = job, slot, process
            ready: list[Any] = wait(list(active))
            for pipe in ready:
                job, slot, process = active[pipe]
                try:
                    message = pipe.recv()
                except EOFError:
                    process.join()
                    message = f"its process died (exit status {process.exitcode}), perhaps for lack of memory."
                    with suppress(OSError):
                        write_text(job.run.failure, message + "\n")
                progress.update(job, message if isinstance(message, float) else 1.0)
                if not isinstance(message, float):
                    process.join()
                    del active[pipe]
                    free.append(slot)
                    failed += [job] if message else []
                    tqdm.write(describe_end(job, message), sys.stderr)
    finally:
        progress.bar.close()
        for *_, process in active.values():
            process.kill()
            process.join()
    return failed
