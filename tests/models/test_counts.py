import pytest
import torch
from torch.utils.flop_counter import FlopCounterMode

from repro.models.counting import gflops
from tests.support import MODELS, NARROW, repro_json

COUNTS = {
    "yolov8l": (43_609_692, 164.83),
    "yolov8l+simam": (43_609_692, 164.83),
    "yolov8l+afpn": (27_666_653, 151.61),
    "yolov8l+afpn+simam": (27_666_653, 151.61),
    "yolov8l+vov": (36_592_220, 145.15),
    "yolov8l+vov+simam": (36_592_220, 145.15),
    "yolov8l+afpn+vov": (20_649_181, 131.93),
    "improved-yolov8l": (20_649_181, 131.93),
    "yolov5mu": (25_047_532, 63.96),
    "yolov6m": (51_979_804, 160.44),
    "yolov8m": (25_842_076, 78.70),
    "yolov3": (61_545_895, 154.69),
    "yolov4": (52_512_103, 119.04),
    "yolov5m": (21_074_007, 50.33),
    "improved-yolov5m": (19_780_613, None),
}


def test_the_counts_of_all_fifteen():
    rows = {row["model"]: row for row in repro_json("count")}
    assert {name: row["parameters"] for name, row in rows.items()} == {name: x for name, (x, _) in COUNTS.items()}
    assert all(abs(rows[name]["gflops"] - value) < 0.02 for name, (_, value) in COUNTS.items() if value)
    assert [rows[name]["parameters_without_gradient"] for name in ("yolov8l", "yolov8l+vov", "yolov3")] == [
        16,
        1_180_176,
        0,
    ]
    assert [int(rows[name]["size_mib"]) for name in ("yolov3", "yolov4", "yolov5m")] == [117, 100, 40]


@pytest.mark.parametrize(("setting", "parameters"), [("swin_window=7", 19_779_381), ("swin_depth=2", 22_145_003)])
def test_other_readings_of_the_improved_yolov5m(setting, parameters):
    assert repro_json("count", "--models", "improved-yolov5m", "--set", setting)[0]["parameters"] == parameters


@pytest.mark.parametrize("name", ["improved-yolov8l", "improved-yolov5m"])
def test_operations_agree_with_torchs_counter_which_sees_attention(name):
    model = MODELS[name].build(4, NARROW).fused()
    with FlopCounterMode(display=False) as counter:
        model(torch.zeros(1, 3, 256, 256))
    assert gflops(model, 256) == pytest.approx(counter.get_total_flops() / 1e9, rel=0.02)
