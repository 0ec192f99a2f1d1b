"""Benchmarks of a `fast` model."""

import numpy as np

import jbgs
from jbgs.bench.measuring import Row, frame_of, peak_bytes, timed, trace
from jbgs.datasets.synthetic import street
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
