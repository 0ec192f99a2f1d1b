"""What `jbgs segment --online` adds: inputs that are read once, and stopping between two frames."""

import argparse
import contextlib
import math
import signal
import sys
import threading
from collections.abc import Callable
from typing import Any

from jbgs.cli import READING_OPTIONS
from jbgs.cli.process import say
from jbgs.errors import InputError
from jbgs.io.clip import Clip
from jbgs.io.live import open_live
from jbgs.jobs.online import OnlineJob

Run = Callable[..., dict[str, Any]]
"""Takes a class of job with its further fields, runs the job, and returns its record."""


def _run(run: Run, stop: threading.Event) -> dict[str, Any]:
    """From the first result on, Ctrl-C and a request to terminate only set `stop`."""

    def catch_signals() -> None:
        for number in (signal.SIGINT, signal.SIGTERM) if threading.current_thread() is threading.main_thread() else ():
            stack.callback(signal.signal, number, signal.signal(number, lambda *_: stop.set()))

    with contextlib.ExitStack() as stack:
        return run(OnlineJob, stop=stop, starting=catch_signals)


def run_recording(run: Run) -> dict[str, Any]:
    """Stopping leaves a recording unfinished, and ends the command."""
    record = _run(run, threading.Event())
    if record["stopped"]:
        say("interrupted; the results so far are whole, and the same command begins again")
        raise SystemExit(130)
    return record


def run_address(arguments: argparse.Namespace, run_on: Callable[[Clip], Run]) -> int:
    """Stopping is the usual end of a pipe, a camera or a stream."""
    (address,), stop = arguments.input, threading.Event()
    if arguments.groundtruth:
        raise InputError(f"--groundtruth needs a recording, and {address} can be read only once")
    if address.secret == "pipe:0" and sys.stdin and sys.stdin.isatty():
        raise InputError("-: nothing is piped in; send a video, as in `ffmpeg -i INPUT -f matroska - | jbgs ...`")
    patience = math.inf if arguments.give_up is None else arguments.give_up
    with open_live(
        address, say, stop, patience, **{name: getattr(arguments, name) for name in READING_OPTIONS}
    ) as clip:
        _run(run_on(clip), stop)
    return 0
