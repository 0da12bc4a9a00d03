"""Trained weights as plain tensors. Loading them runs no code, and imports none that the file names."""

import json
from pathlib import Path
from typing import Any

import safetensors.torch
from safetensors import SafetensorError, safe_open

from repro.errors import UserError
from repro.files import atomic
from repro.models.detector import Detector
from repro.models.spec import ModelSpec
from repro.papers.settings import Settings
from repro.runs.formats import checked


def save_weights(path: Path, model: Detector, about: dict[str, Any]) -> None:
    tensors = {name: tensor.cpu().contiguous().clone() for name, tensor in model.state_dict().items()}
    with atomic(path) as scratch:
        scratch.write_bytes(safetensors.torch.save(tensors, {"repro": json.dumps(about)}))


def read_about(path: Path) -> dict[str, Any]:
    """The model's name, classes, settings and history."""
    try:
        with safe_open(path, "pt") as stored:
            return checked(json.loads((stored.metadata() or {}).get("repro", "null")), path)
    except (SafetensorError, ValueError) as error:
        raise UserError(f"{path} is damaged, or not a weights file of repro ({error}).") from error


def load_model(path: Path, spec: ModelSpec) -> Detector:
    about = read_about(path)
    model = spec.build(len(about["classes"]), Settings.from_flat(about["settings"]).design)
    try:
        model.load_state_dict(safetensors.torch.load_file(path))
    except RuntimeError as error:
        raise UserError(f"{path} does not fit {spec.name} as it is now. Train it again.") from error
    return model.eval()
