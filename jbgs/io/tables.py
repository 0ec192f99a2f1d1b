"""CSV files in which users' text stays text."""

import contextlib
import csv
import re
from collections.abc import Callable, Iterable, Iterator, Sequence
from pathlib import Path
from typing import Any


def as_cell(value: Any) -> Any:
    """A spreadsheet would run some text as a formula, so that gets a quote in front."""
    return f"'{value}" if isinstance(value, str) and re.match(r"\s*[=+\-@]", value) else value


@contextlib.contextmanager
def open_table(path: Path, header: Sequence[str]) -> Iterator[Callable[[Iterable[Iterable[Any]]], None]]:
    """Yields a function that appends rows. Fractions get three decimals, and None is an empty cell."""

    def write(rows: Iterable[Iterable[Any]]) -> None:
        table.writerows([f"{x:.3f}" if isinstance(x, float) else as_cell(x) for x in row] for row in rows)
        # So that a table can be followed while it grows.
        file.flush()

    with path.open("w", newline="", encoding="utf-8", errors="backslashreplace") as file:
        table = csv.writer(file)
        write([header] if header else [])
        yield write
