"""All that a profile decides, and `--set`, which overrides any of it."""

import math
from collections.abc import Iterable
from dataclasses import asdict, dataclass, fields, replace
from typing import Any, Literal, get_args, get_type_hints

from repro.data.protocol import STRIDE, Protocol
from repro.errors import UserError, unknown
from repro.models.design import Design
from repro.training.recipe import Recipe

# Numbers are at least 0. These are bounded further, ends included.
_RANGES: dict[str, tuple[float, float]] = {
    **dict.fromkeys(("epochs", "batch", "nominal_batch", "ema_ramp", "photos", "unseen_limit"), (1, 100_000)),
    **dict.fromkeys(("momentum", "warmup_momentum", "ema_decay"), (0, 0.999999)),
    **dict.fromkeys(("flip", "hue", "saturation", "value", "nms_iou"), (0, 1)),
    **dict.fromkeys(("width", "depth"), (0.01, 4)),
    **dict.fromkeys(("swin_depth", "swin_window"), (1, 32)),
    **dict.fromkeys(("zoom", "shift"), (0, 0.95)),
    "image_size": (64, 2048),
    "mosaics": (0, 100_000),
    "test_share": (0.01, 0.9),
}
_SWITCH = {"true": True, "yes": True, "on": True, "1": True, "false": False, "no": False, "off": False, "0": False}


def _parse(key: str, text: str, kind: Any) -> Any:
    if choices := (_SWITCH if kind is bool else {choice: choice for choice in get_args(kind)}):
        if text.lower() not in choices:
            raise unknown(f"value of {key}", text, choices)
        return choices[text.lower()]
    low, high = _RANGES.get(key, (0, 2**31))
    try:
        value = float(text)
    except ValueError:
        value = math.nan
    if not low <= value <= high or kind(value) != value:
        wanted = "a whole number" if kind is int else "a number"
        bounds = f"from {low:g} to {high:g}" if key in _RANGES else "of 0 or more"
        raise UserError(f"--set {key} takes {wanted} {bounds}, not '{text}'.")
    return kind(value)


@dataclass(frozen=True)
class Settings:
    design: Design
    recipe: Recipe
    protocol: Protocol
    precision: Literal["auto", "fp32", "bf16", "fp16"] = "auto"

    def flat(self) -> dict[str, Any]:
        return asdict(self.design) | asdict(self.recipe) | asdict(self.protocol) | {"precision": self.precision}

    @classmethod
    def from_flat(cls, values: dict[str, Any]) -> "Settings":
        """A key that was added after `values` were stored takes its default."""

        def part(kind: Any) -> Any:
            return kind(**{field.name: values[field.name] for field in fields(kind) if field.name in values})

        return cls(part(Design), part(Recipe), part(Protocol), values["precision"])

    def changed(self, **values: Any) -> "Settings":
        return self.from_flat(self.flat() | values)

    def overridden(self, assignments: Iterable[str]) -> "Settings":
        kinds = get_type_hints(Design) | get_type_hints(Recipe) | get_type_hints(Protocol)
        kinds["precision"] = get_type_hints(Settings)["precision"]
        values = {}
        for assignment in assignments:
            key, equals, text = (part.strip() for part in assignment.partition("="))
            if not equals:
                raise UserError(f"--set takes key=value, such as epochs=20, not '{assignment}'.")
            if key not in kinds:
                raise unknown("setting", key, kinds)
            values[key] = _parse(key, text, kinds[key])
        settings = self.changed(**values)
        if settings.protocol.image_size % STRIDE:
            raise UserError(f"--set image_size takes a multiple of {STRIDE}, the networks' largest stride.")
        if 0 < settings.protocol.mosaics < 10:
            raise UserError("--set mosaics takes 0, for whole photos, or at least 10.")
        return settings

    @property
    def full_size(self) -> Design:
        return replace(self.design, width=1.0, depth=1.0)


def shortened(published: Settings, **values: Any) -> Settings:
    """A short profile. With the published SGD, a short run would measure which network starts fastest."""
    shared = {
        "width": 0.25,
        "depth": 0.33,
        "image_size": 128,
        "batch": 32,
        "optimizer": "adamw",
        "lr": 0.002,
        "momentum": 0.9,
        "warmup_epochs": 1.0,
        "warmup_floor": 0,
        "warmup_bias_lr": 0.0,
        "ema_decay": 0.98,
        "ema_ramp": 100.0,
        "monitor_images": 160,
    } | values
    return published.changed(**shared, nominal_batch=shared["batch"])
