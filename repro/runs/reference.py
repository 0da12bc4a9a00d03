"""Moving a study's records between a user's runs/ and the reference study in the package."""

import shutil
from dataclasses import replace
from pathlib import Path

import click

from repro.errors import UserError, unknown
from repro.files import atomic, write_json
from repro.runs.plan import Plan
from repro.runs.run import RECORD_FILES
from repro.runs.study import REFERENCE, REFERENCE_NAMES, Study, manifest_path, studies_in


def copy_records(study: Study, root: Path, name: str) -> None:
    """The finished runs alone, without weights or anything that shows a photo."""
    for run in study.finished():
        for file in RECORD_FILES:
            with atomic(root / "records" / run.folder.name / file) as scratch:
                shutil.copyfile(run.folder / file, scratch)
    models = {
        model: entry | {"runs": {str(run.seed): run.folder.name for run in study.finished(model)}}
        for model, entry in study.manifest["models"].items()
    }
    command = study.command_with(data=study.data["name"], study=None, out=None)  # No path of this machine.
    write_json(manifest_path(root, name), study.manifest | {"name": name, "models": models, "command": command})


def _starting_point(study: Study) -> Study | None:
    """A new study that bears a reference's name and settings goes on from its records."""
    shipped = {(found.name, found.manifest["identity"]): found for found in studies_in(REFERENCE)}
    is_new = not manifest_path(study.root, study.name).exists()
    return shipped.get((study.name, study.manifest["identity"])) if is_new else None


def adopt_reference(plan: Plan, dry_run: bool) -> Plan:
    """A dry run reads the shipped records where they are, and any other copies them."""
    if not (shipped := _starting_point(plan.study)):
        return plan
    if not dry_run:
        copy_records(shipped, plan.study.root, shipped.name)
        return plan
    runs = {run.folder.name: run for run in shipped.runs}
    jobs = [replace(job, run=runs.get(job.run.folder.name, job.run)) for job in plan.jobs]
    return replace(plan, study=shipped, jobs=jobs)


def publish(study: Study) -> None:
    """Takes the place of the shipped study of that paper and profile."""
    if study.is_demo or study.profile not in REFERENCE_NAMES:
        profiles = " or ".join(REFERENCE_NAMES)
        raise UserError(f"'{study.name}' cannot be a reference: that takes real photos at the {profiles} profile.")
    if not study.finished():
        raise UserError(f"'{study.name}' has no finished run. Run `repro all` first.")
    copy_records(study, REFERENCE, f"{REFERENCE_NAMES[study.profile]}-{study.paper.name}")
    listed = {run.folder for shipped in studies_in(REFERENCE) for run in shipped.runs}
    for folder in set((REFERENCE / "records").iterdir()) - listed:
        shutil.rmtree(folder)


@click.command()
@click.argument("out", type=click.Path(exists=True, file_okay=False, path_type=Path))
@click.argument("study")
def main(out: Path, study: str) -> None:
    """Ship STUDY, from OUT/runs, as the reference of its paper and profile."""
    try:
        if not (studies := {found.name: found for found in studies_in(out / "runs")}):
            raise UserError(f"There is no study in {out / 'runs'}. Give the folder that was --out.")
        if study not in studies:
            raise unknown("study", study, studies)
        publish(studies[study])
    except UserError as error:
        raise click.ClickException(str(error)) from error


if __name__ == "__main__":
    main()
