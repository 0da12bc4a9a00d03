"""The version of all that is stored: studies, records and weights."""

import json
from pathlib import Path
from typing import Any

from repro.errors import UserError

FORMAT = 1
REVISION = 1  # Goes up when a change of code alters a run's result. It is part of each run's name.


def checked(content: Any, path: Path) -> dict[str, Any]:
    if not isinstance(content, dict) or not isinstance(content.get("format"), int):
        raise UserError(f"{path} was not written by repro.")
    if content["format"] > FORMAT:
        raise UserError(f"{path} has format {content['format']}, from a later release. Upgrade pest-repro.")
    return content


def read_stored(path: Path) -> dict[str, Any]:
    try:
        return checked(json.loads(path.read_bytes()), path)
    except ValueError as error:
        raise UserError(f"{path} is damaged ({error}). Delete it, and run the command that made it again.") from error
