"""A model by name: where its builder lives and what it is called with. Only `build` imports torch."""

import importlib
import re
import runpy
import traceback
from dataclasses import dataclass, field
from pathlib import Path
from typing import TYPE_CHECKING, Any

from repro.errors import UserError
from repro.files import digest
from repro.models.design import Design

if TYPE_CHECKING:
    from repro.models.detector import Detector

_FROM_YAML = "repro.models.from_yaml:from_yaml"


@dataclass(frozen=True)
class ModelSpec:
    name: str
    title: str
    builder: str  # "module:function" or "file.py:function", called with (classes, design, **options)
    options: dict[str, Any] = field(default_factory=dict)
    source_digest: str | None = None  # of the user's own file

    @property
    def identity(self) -> Any:
        """What decides the network, without the place of the user's file."""
        return [self.name, self.source_digest] if self.source_digest else [self.builder, self.options]

    def build(self, classes: int, design: Design) -> "Detector":
        from repro.models.detector import Detector

        place, _, function = self.builder.rpartition(":")
        try:
            names = runpy.run_path(place) if place.endswith(".py") else vars(importlib.import_module(place))
            if function not in names:
                raise UserError(f"{place} has no function '{function}'.")
            model = names[function](classes, design, **self.options)
        except (UserError, MemoryError):
            raise
        except Exception as error:
            lines = [frame.lineno for frame in traceback.extract_tb(error.__traceback__) if frame.filename == place]
            where = f" at line {lines[-1]}" if lines else ""
            raise UserError(f"Cannot build {self.name}{where}: {type(error).__name__}: {error}") from error
        if not isinstance(model, Detector):
            raise UserError(f"{self.name} must return a repro.models.detector.Detector, not {type(model).__name__}.")
        return model


def stock_model(name: str, title: str, yaml: str) -> ModelSpec:
    return ModelSpec(name, title, _FROM_YAML, {"name": yaml})


def own_model(text: str) -> ModelSpec | None:
    """The model that `file.py:function` or `name.yaml` means, or None for any other text."""
    if text.endswith((".yaml", ".yml")):
        path = Path(text).expanduser()
        # Ultralytics reads `mine11n.yaml` as `mine11.yaml` at scale n.
        unscaled = path.with_name(re.sub(r"(\d+)[nslmx](.+)$", r"\1\2", path.name))
        if file := next((file for file in (path, unscaled) if file.is_file()), None):
            options = {"name": str(path.resolve())}
            return ModelSpec(path.name, path.name, _FROM_YAML, options, digest(file.read_bytes().hex()))
        return stock_model(text, text, text)
    if match := re.fullmatch(r"(.+\.py)(?::(\w+))?", text):
        path, function = Path(match[1]).expanduser().resolve(), match[2] or "build"
        if not path.is_file():
            raise UserError(f"The model file {match[1]} does not exist.")
        name = f"{path.name}:{function}"
        return ModelSpec(name, name, f"{path}:{function}", {}, digest(path.read_bytes().hex()))
    return None
