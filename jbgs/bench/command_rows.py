"""Benchmarks of whole commands, each in a new process."""

import contextlib
import json
import os
import signal
import subprocess
import sys
import tempfile
import threading
import time
from collections.abc import Sequence
from pathlib import Path

from jbgs.bench import subtractors
from jbgs.bench.measuring import Row, resident_bytes


def run_python(*command: object, cache: Path, stop: float | None = None) -> tuple[float, int]:
    """Wall time and peak memory of a process, which is ended after `stop` seconds."""
    start, environment = time.perf_counter(), os.environ | {"JAX_COMPILATION_CACHE_DIR": str(cache)}
    process = subprocess.Popen([sys.executable, *map(str, command)], env=environment, stdout=subprocess.DEVNULL)
    with contextlib.ExitStack() as stack:
        if stop:
            timer = threading.Timer(stop, os.kill, (process.pid, signal.SIGTERM))
            stack.callback(timer.cancel)
            timer.start()
        _, status, usage = os.wait4(process.pid, 0)
    if status and not (stop and os.waitstatus_to_exitcode(status) == -signal.SIGTERM):
        raise RuntimeError(f"failed: {command}")
    return time.perf_counter() - start, resident_bytes(usage)


def generate(folder: Path, count: int) -> Path:
    """A stand-in for CDnet's `highway`: JPEG frames of 320×240."""
    from jbgs.datasets.synthetic import street
    from jbgs.io.images import write_image

    folder.mkdir()
    for number, (frame, _) in enumerate(street(count, (240, 320)), 1):
        write_image(folder / f"in{number:06d}.jpg", frame)
    return folder


def segment(video: Path | None, options: Sequence[str], peers: Sequence[str] = (), count: int = 1700) -> Row:
    """From a cold start; the details have the stages, and the same with a warm compilation cache."""
    with tempfile.TemporaryDirectory() as name:
        scratch, details = Path(name), {}
        frames = video / "input" if video else generate(scratch / "frames", count)
        for start in ("cold", "warm"):
            seconds, peak = run_python(
                "-m", "jbgs", "segment", frames, "--out", scratch / start, *options, cache=scratch / "cache"
            )
            record = json.loads((scratch / start / "run.json").read_bytes())
            stages = record["seconds"] | {"import and exit": seconds - sum(record["seconds"].values())}
            details[start] = {"seconds": seconds, "peak_bytes": peak, "stages": stages}
        cold, unit = (
            details["cold"],
            f"{record['frames']} frames of {video.name if video else 'a generated clip'}",
        )
        row = Row(
            " ".join([unit, *options[2:]]),
            cold["seconds"],
            None,
            cold["stages"]["compile"],
            cold["peak_bytes"],
            details=details,
        )
        for peer in peers:
            present = subtractors.installed(subtractors.MODULES[peer])
            command = "-m", subtractors.__name__, peer, frames, scratch / peer
            row.peers[peer] = run_python(*command, cache=scratch)[0] if present else None
    return row
