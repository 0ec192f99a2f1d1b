"""Progress bars and closing lines."""

import contextlib
import sys
import threading
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import Any

import rich.table
from rich import box
from rich.console import Console
from rich.progress import BarColumn, MofNCompleteColumn, Progress, TaskID, TextColumn, TimeRemainingColumn

from jbgs.cli.process import printable, say
from jbgs.evaluation.formats import Table
from jbgs.io.damage import Damage, notices
from jbgs.runtime.monitor import Listener


def console(stderr: bool = False) -> Console:
    """Prints users' text as it is, without reading markup in it."""
    terminal = (sys.stderr if stderr else sys.stdout).isatty()
    return Console(stderr=stderr, markup=False, emoji=False, highlight=False, width=None if terminal else 160)


def print_table(table: Table) -> None:
    """A table of scores, on standard output."""
    shown = rich.table.Table(*map(printable, table.header), title=table.title, caption=table.note, box=box.SIMPLE_HEAD)
    for row in table.rows:
        shown.add_row(*map(printable, row))
    console().print(shown)


def announce(record: dict[str, Any], out: Path) -> None:
    """The closing lines of a job. They say what was wrong with the input, and what was reused."""
    for line in notices([Damage(**place) for place in record["damage"]], record["left_out"]):
        say(line)
    earlier = {"reused": " with the model learnt earlier", "resumed": " after resuming the training"}
    done = f"computed on {record['device']}{earlier.get(record.get('model_origin', ''), '')}"
    if record.get("skipped_frames"):
        done += f", and {record['skipped_frames']} frames skipped to keep up"
    if record.get("reused"):
        done = "were already there and are reused (--force computes them again)"
    made = "masks" if (out / "masks").is_dir() else "frames"
    found = f"; objects: {record['objects']}, events: {record['events']}" if "objects" in record else ""
    print(printable(f"{record['frames']} {made} {done}{found}; see {out / 'report.html'}"))


@contextlib.contextmanager
def progress_bars() -> Iterator[Callable[[str], Listener]]:
    """Yields a maker of labelled listeners. Draws only on a terminal."""
    columns = (
        TextColumn("{task.description}", markup=False),
        BarColumn(),
        MofNCompleteColumn(),
        TimeRemainingColumn(),
    )
    with Progress(
        *columns,
        console=console(stderr=True),
        disable=not sys.stderr.isatty(),
        transient=True,
        speed_estimate_period=300,
    ) as bars:
        current: dict[object, tuple[TaskID, str, int | None]] = {}

        def listener(label: str) -> Listener:
            def hear(stage: str, done: int, total: int | None) -> None:
                # One bar for each worker thread.
                worker, text = threading.get_ident(), f"{label} {stage}".strip()
                if current.get(worker, ())[1:] != (text, total):
                    if worker in current:
                        bars.remove_task(current[worker][0])
                    current[worker] = bars.add_task(text, total=total, completed=done), text, total
                bars.update(current[worker][0], completed=done)

            return hear

        yield listener
