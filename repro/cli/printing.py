"""Results on standard output."""

import json
from typing import Any

import click


def print_json(value: Any) -> None:
    click.echo(json.dumps(value, indent=1, ensure_ascii=False))


def print_rows(rows: list[dict[str, Any]]) -> None:
    from tabulate import tabulate

    click.echo(tabulate(rows, "keys", disable_numparse=True))
