import json
import shutil

import pytest

from repro.runs.study import studies_in
from tests.support import ROOT, TINY, repro, repro_json

EXAMPLE = ROOT / "examples" / "squeeze_excite.py"


def test_the_coco_files_give_the_recorded_scores(finished):
    for study in studies_in(finished / "runs"):
        run = study.finished()[0]
        for name in ("test", "unseen"):
            files = "--truth", run.folder / f"{name}-truth.json", "--detections", run.folder / f"{name}-detections.json"
            assert repro_json("score", *files)[study.convention(name).name]["map50"] == pytest.approx(
                run.score(name, "map50"), abs=1e-6
            )
        assert run.score("unseen", "confidence") == run.score("test", "confidence")


def test_no_study_overwrites_another(finished, study_arguments):
    complaint = repro("all", *study_arguments, "--set=lr=0.1", "--out", finished, fails=True).stderr
    assert "exists, with lr=0.002" in complaint


def test_the_documented_model_joins_the_study_and_an_edit_reruns_it_alone(photos, tmp_path):
    source = EXAMPLE.read_text()
    assert len(source.splitlines()) < 30 and source in (ROOT / "docs" / "extending.md").read_text("utf-8")
    mine = shutil.copy(EXAMPLE, tmp_path / "mine.py")
    arguments = [
        "--data",
        photos,
        "--models",
        f"yolov8l,{mine}:build,yolo11n.yaml",
        *TINY,
        "--set=mosaics=20",
        "--out",
        tmp_path,
    ]
    printed = repro("all", *arguments).stdout
    assert "mine.py:build over YOLOv8l" in printed and "yolo11n.yaml over YOLOv8l" in printed
    rows = {
        row["model"]: row
        for row in repro_json("table", "--paper", "tobacco", "--table", 2, "--out", tmp_path)[0]["rows"]
    }
    assert rows["mine.py:build"]["parameters_millions"] == pytest.approx(20.649181 + (8352 + 33088) / 1e6)
    assert "mine.py:build" in next(tmp_path.glob("figures/*/figure11.csv")).read_text("utf-8-sig")
    mine.write_text(source.replace("// 4", "// 2"))
    left = [
        line.split()[0]
        for line in repro("all", *arguments, "--dry-run").stdout.splitlines()
        if line.rstrip().endswith("to do")
    ]
    assert left == ["mine.py:build"]


def test_a_later_format_is_refused(tmp_path):
    (tmp_path / "runs" / "studies").mkdir(parents=True)
    (tmp_path / "runs" / "studies" / "new.json").write_text(json.dumps({"format": 99}))
    assert "Upgrade" in repro("table", "--out", tmp_path, fails=True).stderr
