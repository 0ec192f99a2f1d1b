"""Files for whole commands to read."""

import contextlib
import itertools
from collections.abc import Iterable, Iterator
from pathlib import Path

import numpy as np

from jbgs.datasets.synthetic import street
from jbgs.io.images import write_image
from jbgs.io.levels import find_levels, to_rgb8
from jbgs.io.opening import open_clip
from jbgs.method import Frame, Size

_LOOP = 20
_SHAKE = 0.06
"""The share of each side that is left for the view to move in."""


def frames_of(video: Path | None, count: int) -> Iterator[Frame]:
    """The first frames of a video, or a stand-in for CDnet's `highway`."""
    if video is None:
        return (frame for frame, _ in street(count, (240, 320)))
    clip = open_clip(video, end=count)
    return map(to_rgb8, clip, itertools.repeat(find_levels(clip)))


def cropped(frames: Iterable[Frame], shaken: bool = False) -> Iterator[Frame]:
    """A slightly smaller view, which with `shaken` lies elsewhere in each frame."""
    rng = np.random.default_rng(0)
    for frame in frames:
        rows, columns = (round(_SHAKE * side) for side in frame.shape[:2])
        top, left = rng.integers(0, (rows + 1, columns + 1)) if shaken else (0, 0)
        yield frame[top:, left:][: frame.shape[0] - rows, : frame.shape[1] - columns]


def write_frames(folder: Path, frames: Iterable[Frame]) -> Path:
    folder.mkdir()
    for number, frame in enumerate(frames, 1):
        write_image(folder / f"in{number:06d}.jpg", np.ascontiguousarray(frame))
    return folder


def write_loop(path: Path, count: int, size: Size) -> Path:
    """H.264 that repeats a short clip, so that only that has to be drawn and encoded."""
    import av

    from jbgs.io.encoding import VideoWriter

    short = path.with_stem("short")
    with contextlib.closing(VideoWriter(short, size, 25)) as writer:
        for frame, _ in street(_LOOP, size):
            writer.write(frame)
    with av.open(str(short)) as source, av.open(str(path), "w") as target:
        stream = target.add_stream_from_template(source.streams.video[0])
        packets = [(bytes(p), p.pts or 0, p.dts or 0, p.is_keyframe) for p in source.demux() if p.size]
        time_base, period = source.streams.video[0].time_base, source.streams.video[0].duration or 0
        for lap in range(count // _LOOP):
            for data, pts, dts, is_keyframe in packets:
                packet = av.Packet(data)
                packet.stream, packet.time_base, packet.is_keyframe = stream, time_base, is_keyframe
                packet.pts, packet.dts = pts + lap * period, dts + lap * period
                target.mux(packet)
    return path
