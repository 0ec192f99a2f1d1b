"""Progress bars, messages and the set-up that all commands share."""

import contextlib
import logging
import os
import sys
import threading
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import Any

from rich.console import Console
from rich.progress import BarColumn, MofNCompleteColumn, Progress, TaskID, TextColumn, TimeRemainingColumn

from jbgs.errors import JbgsError
from jbgs.pipeline.monitor import Listener


def console(stderr: bool = False) -> Console:
    """Prints users' text as it is, without reading markup in it."""
    terminal = (sys.stderr if stderr else sys.stdout).isatty()
    return Console(stderr=stderr, markup=False, emoji=False, highlight=False, width=None if terminal else 160)


def _printable(text: str) -> str:
    return "".join(c if c.isprintable() else ascii(c)[1:-1] for c in text)


def say(message: str) -> None:
    """One line on standard error."""
    print(_printable(message), file=sys.stderr, flush=True)


def announce(record: dict[str, Any], out: Path) -> None:
    """The closing line of a job."""
    done = "were already there" if record.get("reused") else f"computed on {record['device']}"
    print(_printable(f"{record['frames']} masks {done}; see {out / 'report.html'}"))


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


def configure_jax() -> None:
    """Keep compiled programs between runs, in the user's cache unless JAX has been given a place."""
    import jax

    if jax.config.values["jax_compilation_cache_dir"] is None:
        cache = Path(os.environ.get("XDG_CACHE_HOME") or Path.home() / ".cache", "jbgs")
        jax.config.update("jax_compilation_cache_dir", str(cache))
    jax.config.update("jax_persistent_cache_min_compile_time_secs", 0)


def run_command(command: Callable[[], int | None]) -> int:
    """The exit status of `command`. What the user can put right is one line, not a traceback."""
    # tifffile logs the damage that jbgs reports itself.
    logging.getLogger("tifffile").setLevel(logging.CRITICAL)
    try:
        return command() or 0
    except JbgsError as error:
        say(f"error: {error}")
    except OSError as error:
        say(f"error: {error.filename or 'cannot write'}: {error.strerror or error}")
    except KeyboardInterrupt:
        say("interrupted; the same command resumes")
        return 130
    return 1
