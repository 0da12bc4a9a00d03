"""Moving a study's records between a user's runs/ and the reference study in the package.

python -m repro.runs.reference OUT STUDY    makes that study the reference of its paper and profile
"""

import re
import shutil
import sys
from dataclasses import replace
from pathlib import Path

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
    command = re.sub(r" --(out|study)[ =]\S+", "", study.manifest["command"])
    command = re.sub(r"--data[ =]\S+", lambda _: f"--data {study.data['name']}", command)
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
    copy_records(study, REFERENCE, f"{REFERENCE_NAMES[study.profile]}-{study.paper.name}")
    listed = {run.folder for shipped in studies_in(REFERENCE) for run in shipped.runs}
    for folder in set((REFERENCE / "records").iterdir()) - listed:
        shutil.rmtree(folder)


if __name__ == "__main__":
    publish({study.name: study for study in studies_in(Path(sys.argv[1]) / "runs")}[sys.argv[2]])
