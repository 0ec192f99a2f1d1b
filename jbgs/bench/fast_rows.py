"""Benchmarks of `fast`, with a model and online."""

import functools
import itertools
import mmap
import time
from collections.abc import Iterator
from pathlib import Path

import jax
import numpy as np

import jbgs
from jbgs.bench import subtractors
from jbgs.bench.measuring import Row, frame_of, peak_bytes, timed, trace
from jbgs.datasets.synthetic import street
from jbgs.io.levels import BYTES, to_rgb8
from jbgs.io.opening import Source
from jbgs.method import Size
from jbgs.runtime import devices
from jbgs.runtime.inference import Segmenter
from jbgs.runtime.monitor import Monitor


def _scene(size: Size) -> tuple[list[np.ndarray], jbgs.Model]:
    frames = [frame for frame, _ in street(32, size)]
    return frames, jbgs.fit(frames)


def inference(size: Size) -> Row:
    """As the command feeds the device, but with frames that are in memory."""
    (frames, model), monitor = _scene(size), Monitor()
    clip = jbgs.open_clip(frames * max((20 if devices.on_cpu() else 160) * 10**6 // (32 * size[0] * size[1]), 1))
    with monitor.stage("compile"):
        segmenter = Segmenter(model, clip, outputs=["masks"])

    def masks() -> int:
        return sum(1 for _ in segmenter.blocks(monitor))

    seconds, spread = timed(masks)
    trace(masks)
    return Row(frame_of(size), seconds / clip.count, spread, monitor.seconds["compile"], peak_bytes())


def latency(size: Size) -> Row:
    """One frame from the host to its mask on the host."""
    frames, model = _scene(size)
    subtractor = jbgs.Subtractor(model)
    row = Row(frame_of(size), *timed(lambda: subtractor.apply(frames[9])), peak_bytes=peak_bytes())
    trace(lambda: subtractor.apply(frames[9]))
    return row


def _stream(size: Size, video: Source | None) -> Iterator[np.ndarray]:
    """The start of a video, or a generated one, played to and fro without end."""
    count = min(600, 150_000_000 // (size[0] * size[1]))
    if video:
        frames = [to_rgb8(frame, BYTES) for frame in jbgs.open_clip(video, end=count)]
    else:
        frames = [frame for frame, _ in street(count, size)]
    return itertools.cycle(frames + frames[-2:0:-1])


def _time_for_each(masks: Iterator[object], count: int) -> tuple[float, float]:
    """In the steady state, with its spread."""
    seconds, spread = timed(lambda: sum(1 for _ in itertools.islice(masks, count)), budget=0)
    return seconds / count, spread


def _peer_seconds(name: str, size: Size, video: Source | None, count: int) -> float:
    return _time_for_each(subtractors.masks(name, _stream(size, video)), count)[0]


def online(size: Size, count: int, video: Source | None, peers: tuple[str, ...] = ()) -> Row:
    """A `Subtractor` that learns, from a frame on the host to its mask on the host, in stretches of `count` frames."""
    frames, subtractor = _stream(size, video), jbgs.Subtractor()
    first, start = next(frames), time.perf_counter()
    subtractor.apply(first)
    compile_seconds, masks = time.perf_counter() - start, map(subtractor.apply, frames)
    row = Row(frame_of(first.shape[:2]), *_time_for_each(masks, count), compile_seconds, peak_bytes())
    trace(lambda: [next(masks) for _ in range(8)])
    for name in peers:
        row.add_rival(name, [subtractors.MODULES[name]], functools.partial(_peer_seconds, name, size, video, count))
    return row


def _bytes_in_use() -> int:
    """Where the system tells only the peak, that of compiling may hide some growth."""
    pages = Path("/proc/self/statm")
    return int(pages.read_text().split()[1]) * mmap.PAGESIZE if pages.exists() else peak_bytes()


def endurance(size: Size, count: int) -> Row:
    """How much the host's memory grows after the first twentieth of a long stream, and what is compiled meanwhile."""
    masks, events = map(jbgs.Subtractor().apply, _stream(size, None)), list[str]()
    next(masks)
    jax.monitoring.register_event_duration_secs_listener(lambda event, *_, **__: events.append(event))
    start, early = time.perf_counter(), 0
    for index, _ in zip(range(count), masks, strict=False):
        early = _bytes_in_use() if index == count // 20 else early
    row = Row(frame_of(size), (time.perf_counter() - start) / count, peak_bytes=peak_bytes())
    growth, compiled = (_bytes_in_use() - early) / 1e6, sum("compile" in event for event in events)
    row.details[f"over {count:,} frames"] = {"note": f"memory grew by {growth:.1f} MB; {compiled} compilations"}
    return row
