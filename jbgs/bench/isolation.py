"""A process for each measurement, so that its peak of memory is its own and its end frees the accelerator."""

import contextlib
import multiprocessing
import os
import signal
import tempfile
import threading
from collections.abc import Callable
from multiprocessing.connection import Connection
from pathlib import Path
from typing import Any

from jbgs.errors import JbgsError, is_out_of_memory

OUT_OF_MEMORY, OUT_OF_TIME = "out of memory", "out of time"


class UnmeasuredError(JbgsError):
    """Says in a few words why there is no figure."""


def ended_by(status: int) -> UnmeasuredError:
    """Of a process that gave no result. When memory runs out, Linux ends the largest with SIGKILL."""
    return UnmeasuredError(OUT_OF_MEMORY if status == -signal.SIGKILL else f"ended with status {status}")


def _end_with_parent() -> None:
    if parent := multiprocessing.parent_process():
        parent.join()
        os.killpg(0, signal.SIGKILL)


def _serve(function: Callable[[], Any], scratch: Path | None, results: Connection) -> None:
    # A group of its own, so that the commands that it starts can be ended with it.
    os.setpgrp()
    threading.Thread(target=_end_with_parent, daemon=True).start()
    # Peers print, and the standard output is the table's.
    os.dup2(os.open(os.devnull, os.O_WRONLY), 1)
    tempfile.tempdir = str(scratch) if scratch else None
    try:
        results.send(function())
    except Exception as error:
        cause = str(error) if isinstance(error, JbgsError) else f"{type(error).__name__}: {error}"
        results.send(UnmeasuredError(OUT_OF_MEMORY if is_out_of_memory(error) else cause.partition("\n")[0]))


def isolated[T](function: Callable[[], T], scratch: Path | None = None, seconds: float | None = None) -> T:
    """The result of a call in a new process, whose temporary files go to `scratch`. Raises `UnmeasuredError`."""
    if seconds is not None and seconds <= 0:
        raise UnmeasuredError(OUT_OF_TIME)
    context = multiprocessing.get_context("spawn")
    results, sender = context.Pipe(duplex=False)
    with results:
        with sender:
            process = context.Process(target=_serve, args=(function, scratch, sender))
            process.start()
        try:
            result = results.recv() if results.poll(seconds) else UnmeasuredError(OUT_OF_TIME)
        except EOFError:
            process.join()
            result = ended_by(process.exitcode or 0)
        finally:
            process.kill()
            with contextlib.suppress(ProcessLookupError, PermissionError):
                os.killpg(process.pid, signal.SIGKILL)  # type: ignore[arg-type]
            process.join()
    if isinstance(result, UnmeasuredError):
        raise result
    return result
