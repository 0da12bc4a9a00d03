"""Carrying plans out: dataset, runs, counts."""

from repro.errors import UserError
from repro.files import build_once
from repro.machine import cores, note
from repro.runs.estimate import duration, seconds_left
from repro.runs.job import Stage
from repro.runs.launch import launch, slots_for
from repro.runs.plan import Plan, save_study
from repro.runs.slurm import SlurmOptions, launch_on_slurm
from repro.runs.study import Study


def announce(plans: list[Plan], stage: Stage, devices: list[str]) -> None:
    where = f"CPU, {cores()} cores" if devices == ["cpu"] else ", ".join(devices)
    for plan in plans:
        study, left = plan.study, [job.run for job in plan.jobs if job.is_left(stage)]
        note(f"{study.paper.name}: {study.stamp()} · {where}, {study.settings.precision}")
        untrained = [run for run in left if not run.weights.exists()]
        estimate = f", roughly {duration(seconds_left(study, untrained, devices))}" if untrained else ""
        note(f"  {len(left)} of {len(plan.jobs)} runs to do{estimate}")
        if plan.dataset.shortfalls:
            note(f"  Using all the photos there are: {'; '.join(plan.dataset.shortfalls)}.")


def build_dataset(plan: Plan) -> None:
    build_once(plan.study.dataset_folder, plan.dataset.save)


def carry_out(plans: list[Plan], stage: Stage, devices: list[str], slurm: SlurmOptions | None) -> list[str]:
    """Returns the names of the runs that failed."""
    everything = [job for plan in plans for job in plan.jobs]
    if stage == "evaluate" and (untrained := [job.run for job in everything if job.is_left("train")]):
        raise UserError(f"{untrained[0].label} is not trained. Run `repro train` with the same options first.")
    for plan in plans:
        save_study(plan.study)
        build_dataset(plan)
    if not (jobs := [job for job in everything if job.is_left(stage)]):
        return []
    if slurm:
        failed = launch_on_slurm(jobs, stage, slurm, plans[0].study.root / "slurm")
    else:
        failed = launch(jobs, stage, slots_for(everything, devices))
    return [job.run.label for job in failed]


def with_counts(plan: Plan, device: str) -> tuple[Study, list[str]]:
    """The stored study with each planned model counted and timed, and the names of the counts that failed."""
    study, counts, failed = save_study(plan.study), {}, []
    for model in plan.models:
        if not study.counts(model.name):
            from repro.runs.measure import measure

            try:
                counts[model.name] = measure(study.paper, model, study.settings, device)
            except UserError as error:
                note(f"Counting {model.name} FAILED: {error}")
                failed.append(f"the count of {model.name}")
    return save_study(study, counts), failed
