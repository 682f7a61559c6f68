"""Rows on standard output, as a table, JSON or CSV. Whatever a user wrote stays plain text."""

import math
import sys
from collections.abc import Iterable, Mapping
from typing import Any

import click

FORMATS = ("table", "json", "csv")
_FORMULA_STARTS = ("=", "+", "-", "@")

type Row = Mapping[str, Any]


def print_rows(rows: Iterable[Any], format: str = "table") -> None:
    """Print mappings or named tuples that all have the same fields."""
    mappings = [row if isinstance(row, Mapping) else row._asdict() for row in rows]
    {"table": _print_table, "json": _print_json, "csv": _print_csv}[format](mappings)


def printable(text: str) -> str:
    """With control characters spelled out, so that they cannot command a terminal."""
    if text.isprintable():
        return text
    return "".join(c if c.isprintable() else c.encode("unicode_escape").decode() for c in text)


def _print_table(rows: list[Row]) -> None:
    # rich's Table would cut values to fit the terminal, and takes seconds for a long run.
    from rich.cells import cell_len

    if not rows:
        click.echo("(no rows)", err=True)
        return
    columns = []
    for name in rows[0]:
        values = [row[name] for row in rows]
        cells = [printable(name), *map(_table_cell, values)]
        width = max(map(cell_len, cells))
        cells.insert(1, "-" * width)
        pad = str.rjust if any(map(_is_number, values)) else str.ljust
        columns.append([pad(cell, width + len(cell) - cell_len(cell)) for cell in cells])
    click.echo("\n".join("  ".join(line).rstrip() for line in zip(*columns, strict=True)))


def _print_json(rows: list[Row]) -> None:
    import json

    lines = (json.dumps({name: _json_value(row[name]) for name in row}) for row in rows)
    click.echo("[" + ",\n ".join(lines) + "]")


def _print_csv(rows: list[Row]) -> None:
    import csv

    if rows:
        writer = csv.writer(sys.stdout, lineterminator="\n")
        writer.writerow(map(_csv_cell, rows[0]))
        writer.writerows(map(_csv_cell, row.values()) for row in rows)


def _is_number(value: object) -> bool:
    return isinstance(value, int | float) and not isinstance(value, bool)


def _text(value: object) -> str:
    match value:
        case None:
            return ""
        case bytes():
            return value.hex()
        case tuple() | list():
            return " ".join(map(_text, value))
        case _:
            return printable(str(value))


def _table_cell(value: object) -> str:
    if isinstance(value, float):
        return f"{value:.6g}" if abs(value) < 1e5 else f"{value:.0f}"
    if isinstance(value, bytes):
        return f"({len(value)} bytes)"
    return _text(value)


def _json_value(value: object) -> object:
    if isinstance(value, float) and not math.isfinite(value):
        return None  # JSON has no such numbers
    return value.hex() if isinstance(value, bytes) else value


def _csv_cell(value: object) -> str:
    text = _text(value)
    # A leading apostrophe keeps a spreadsheet from running the cell as a formula.
    is_formula = not _is_number(value) and text.lstrip().startswith(_FORMULA_STARTS)
    return f"'{text}" if is_formula else text
