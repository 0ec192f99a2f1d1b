"""Benchmarks of whole commands, each in a new process. The suite removes their temporary files."""

import contextlib
import functools
import json
import os
import signal
import subprocess
import sys
import tempfile
import threading
import time
from collections.abc import Collection, Sequence
from pathlib import Path
from typing import Any

from jbgs.bench import compiling, footage, subtractors
from jbgs.bench.isolation import OUT_OF_MEMORY, UnmeasuredError, ended_by
from jbgs.bench.measuring import Row, resident_bytes
from jbgs.evaluation.scoring import score_folder, truth_for_masks

MASKS_ONLY = ("--no-backgrounds",)
_SHORT, _STARTS = 300, ("cold", "warm")


def run_python(*command: object, cache: Path, stop: float | None = None) -> tuple[float, int]:
    """Wall time and peak memory of a process, which is ended after `stop` seconds."""
    start, environment = time.perf_counter(), os.environ | {"JAX_COMPILATION_CACHE_DIR": str(cache)}
    with contextlib.ExitStack() as stack:
        said, arguments = stack.enter_context(tempfile.TemporaryFile()), [sys.executable, *map(str, command)]
        process = subprocess.Popen(arguments, env=environment, stdout=subprocess.DEVNULL, stderr=said)
        if stop:
            timer = threading.Timer(stop, os.kill, (process.pid, signal.SIGTERM))
            stack.callback(timer.cancel)
            timer.start()
        _, ending, usage = os.wait4(process.pid, 0)
        status = process.returncode = os.waitstatus_to_exitcode(ending)
        if status and not (stop and status == -signal.SIGTERM):
            said.seek(0)
            cause = said.read().decode(errors="replace").strip().rpartition("\n")[2].removeprefix("error: ")
            if status < 0 or not cause:
                raise ended_by(status)
            raise UnmeasuredError(OUT_OF_MEMORY if cause.startswith(OUT_OF_MEMORY) else cause)
    return time.perf_counter() - start, resident_bytes(usage)


def _scratch() -> Path:
    return Path(tempfile.mkdtemp())


def _timed_command(source: Path, options: Sequence[str], starts: Sequence[str] = _STARTS) -> tuple[Row, Path]:
    """The row of a cold start, and its folder of results. The details have each start with its stages."""
    scratch, details = _scratch(), dict[str, Any]()
    for start in starts:
        command = "-m", "jbgs", "segment", source.absolute(), "--out", scratch / start, *options
        seconds, peak = run_python(*command, cache=scratch / "cache")
        record = json.loads((scratch / start / "run.json").read_bytes())
        stages = record["seconds"] | {"import and exit": seconds - sum(record["seconds"].values())}
        details[start] = {"seconds": seconds, "peak_bytes": peak, "stages": stages}
    cold, unit = details["cold"], f"{record['frames']} frames of {record['width']}×{record['height']}"
    row = Row(unit, cold["seconds"], None, cold["stages"]["compile"], cold["peak_bytes"], record["frames"])
    row.details = details
    return row, scratch / "cold"


def _peer_seconds(peer: str, source: Path) -> float:
    return run_python("-m", subtractors.__name__, peer, source.absolute(), _scratch(), cache=_scratch())[0]


def _add_peers(row: Row, source: Path, peers: Collection[str]) -> Row:
    for peer in (peer for peer in peers if peer in subtractors.MODULES):
        row.add_rival(peer, ("cv2", subtractors.MODULES[peer]), functools.partial(_peer_seconds, peer, source))
    return row


def segment(options: Sequence[str], video: Path | None = None, peers: Collection[str] = (), count: int = 1700) -> Row:
    """Labels are kept from the command, since the peers score nothing. Its masks are scored afterwards."""
    source = video or footage.write_frames(_scratch() / "frames", footage.frames_of(None, count))
    source = source / "input" if (source / "input").is_dir() else source
    row, out = _timed_command(source, options)
    row.unit += f", {video.name if video else 'generated'}"
    if "--steps" in options:
        row.unit += f", {options[-1]} steps"
    if video and (video / "groundtruth").is_dir():
        scores = score_folder(out, truth_for_masks(out, video))
        note = f"{scores['f_measure']:.4f} by CDnet's rule, {scores['f_measure_paper']:.4f} by the paper's"
        row.details["F"] = {"note": note} | {name: scores[name] for name in ("f_measure", "f_measure_paper")}
    return _add_peers(row, source, peers)


def large(large_video: Path | None, peers: Collection[str]) -> Row:
    source = large_video or footage.write_loop(_scratch() / "generated.mp4", 600, (1080, 1920))
    row, _ = _timed_command(source, MASKS_ONLY, ["cold"])
    row.unit += f", {source.name}"
    return _add_peers(row, source, peers)


def second(video: Path | None) -> Row:
    """The cache has the programs of a first video."""
    scratch, seconds = _scratch(), {}
    for name, frames in (
        ("first", footage.frames_of(video, 2 * _SHORT)),
        ("second", footage.cropped(footage.frames_of(video, 2 * _SHORT + 50))),
    ):
        result, source = scratch / "seconds", footage.write_frames(scratch / name, frames)
        command = "-m", compiling.__name__, result, "segment", source, "--out", scratch / f"{name}-out", *MASKS_ONLY
        run_python(*command, cache=scratch / "cache")
        seconds[name] = float(result.read_text())
    details = {"first": {"note": "the same for the first video", "seconds": seconds["first"]}}
    return Row("second video: tracing and compiling", seconds["second"], frames=None, details=details)


def shaking(video: Path | None) -> Row:
    def timed(shaken: bool) -> Row:
        frames = footage.cropped(footage.frames_of(video, _SHORT), shaken)
        return _timed_command(footage.write_frames(_scratch() / "frames", frames), MASKS_ONLY)[0]

    row, still = timed(shaken=True), timed(shaken=False)
    for start in _STARTS:
        row.details[start]["peers"] = {"a still camera": still.details[start]["seconds"]}
    row.peers = row.details["cold"]["peers"]
    return row
