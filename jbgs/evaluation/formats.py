"""A table as CSV, Markdown or LaTeX. Names from users' folders stay text in each."""

import csv
import io
import re
from collections.abc import Callable, Mapping, Sequence
from typing import Any, NamedTuple

from jbgs.io.tables import as_cell


class Table(NamedTuple):
    """Scores, laid out for reading and for programs."""

    title: str
    header: Sequence[str]
    rows: Sequence[Sequence[str]]
    """A name and its figures. A name that begins with spaces belongs to the row above that does not."""
    records: Sequence[Mapping[str, Any]]
    """The same rows, with every score in full."""
    note: str | None = None


def records_csv(records: Sequence[Mapping[str, Any]]) -> str:
    """A line for each record, and a column for each key of any."""
    text = io.StringIO()
    writer = csv.DictWriter(text, list(dict.fromkeys(key for record in records for key in record)), lineterminator="\n")
    writer.writeheader()
    writer.writerows({key: as_cell(value) for key, value in record.items()} for record in records)
    return text.getvalue()


def _cells(table: Table, escape: Callable[[str], str], indent: str) -> list[list[str]]:
    def cell(text: str) -> str:
        return indent * text.startswith("  ") + escape(" ".join(text.split()))

    return [[cell(text) for text in row] for row in (table.header, *table.rows)]


def _markdown(table: Table) -> str:
    def escape(text: str) -> str:
        return re.sub(r"[\\`*_\[\]|~$]", r"\\\g<0>", text.replace("&", "&amp;").replace("<", "&lt;"))

    header, *rows = _cells(table, escape, "&emsp;")
    lines = [f"| {' | '.join(row)} |" for row in (header, ["---", *["---:"] * (len(header) - 1)], *rows)]
    return "\n".join([*lines, *(["", escape(table.note)] if table.note else []), ""])


_LATEX = str.maketrans(
    {character: f"\\{character}" for character in "&%$#_{}"}
    | {"\\": r"\textbackslash{}", "~": r"\textasciitilde{}", "^": r"\textasciicircum{}", "|": r"\textbar{}"}
    | {"<": r"\textless{}", ">": r"\textgreater{}", "±": r"$\pm$"}
    # At the start of a row, these would be read as options of the line break before them.
    | {"[": "{[}", "*": "{*}"}
)


def _latex(table: Table) -> str:
    cells = _cells(table, lambda text: text.translate(_LATEX), r"\quad ")
    header, *rows = (" & ".join(row) + r" \\" for row in cells)
    count = len(table.header)
    note = [rf"\multicolumn{{{count}}}{{l}}{{{table.note.translate(_LATEX)}}} \\"] if table.note else []
    body = [r"\hline", header, r"\hline", *rows, r"\hline", *note]
    return "\n".join([rf"\begin{{tabular}}{{l{'r' * (count - 1)}}}", *body, r"\end{tabular}", ""])


FORMATS: dict[str, tuple[str, Callable[[Table], str]]] = {
    "csv": ("scores.csv", lambda table: records_csv(table.records)),
    "markdown": ("scores.md", _markdown),
    "latex": ("scores.tex", _latex),
}
"""By name: the file that a table is written to, and its text."""
