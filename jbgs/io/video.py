"""Video files. These use PyAV itself: imageio's plugin hides rotation, timestamps and damage."""

import contextlib
import threading
from collections.abc import Iterator
from fractions import Fraction
from pathlib import Path

import av
import av.logging
import numpy as np
from jaxtyping import Shaped, UInt8

from jbgs.errors import InputError

_FFMPEG_LOG = threading.Lock()


def _video_stream(container: av.container.InputContainer, path: Path) -> av.VideoStream:
    stream = container.streams.best("video")
    # FFmpeg would render a text file as an animation.
    if not isinstance(stream, av.VideoStream) or container.format.name == "tty":
        raise InputError(f"{path}: holds no video")
    if stream.codec_context is None:
        raise InputError(f"{path}: the video is damaged, or its codec is unknown")
    return stream


def _open(path: Path) -> av.container.InputContainer:
    # An absolute path cannot be taken for one of FFmpeg's protocols.
    return av.open(str(path.absolute()))


@contextlib.contextmanager
def _ffmpeg_errors() -> Iterator[list[tuple[int, str, str]]]:
    with _FFMPEG_LOG, av.logging.Capture() as log:
        level = av.logging.get_level()
        av.logging.set_level(av.logging.ERROR)
        av.logging.set_skip_repeated(False)
        try:
            yield log
        finally:
            av.logging.set_level(level)


def _riff_is_cut(path: Path) -> bool:
    """An AVI file begins with its own length, unless it was written to a pipe."""
    with path.open("rb") as file:
        head = file.read(8)
    return head[:4] == b"RIFF" and path.stat().st_size < int.from_bytes(head[4:], "little") < 0xFFFFFFFF


def inspect_video(path: Path) -> tuple[int, float | None]:
    """About how many frames there are, and their rate. Refuses a file that breaks off, without decoding it."""
    with _ffmpeg_errors() as errors, _open(path) as container:
        stream = _video_stream(container, path)
        packets, end, broken = 0, 0.0, _riff_is_cut(path)
        for packet in container.demux():
            broken |= packet.is_corrupt
            if packet.size and packet.stream is stream:
                packets += 1
                end = max(end, float(((packet.dts or 0) + (packet.duration or 0)) * packet.time_base))
        rate = float(stream.average_rate or stream.guessed_rate or 0)
        # Headers often count one frame too many, and AVI counts dropped frames, which still take their time.
        broken |= packets < stream.frames - 1 and end * rate < stream.frames - 1.5
        # Matroska reports an early end only in the log.
        if broken or any(name == container.format.name for _, name, _ in errors):
            raise InputError(f"{path}: the video is damaged or breaks off; {packets} frames are there")
        return packets, rate or None


def _as_displayed(frame: av.VideoFrame, aspect: float) -> Shaped[np.ndarray, "height width *channel"]:
    deep = frame.format.components[0].bits > 8
    if frame.format.name.startswith("gray"):
        layout = "gray16le" if deep else "gray"
    else:
        layout = "rgb48le" if deep and frame.format.is_rgb else "rgb24"
    image = frame.to_ndarray(format=layout, width=round(frame.width * aspect))
    if (matrix := frame.side_data.get("DISPLAYMATRIX")) is None:
        return image
    a, b, _, c, d = np.frombuffer(bytes(matrix), np.int32)[:5].tolist()
    if abs(b) > abs(a):
        image, a, d = image.swapaxes(0, 1), c, b
    return image[:: -1 if d < 0 else 1, :: -1 if a < 0 else 1]


def read_video(path: Path) -> Iterator[tuple[Shaped[np.ndarray, "height width *channel"], float | None]]:
    """Each decoded frame as a player shows it, and its time in seconds."""
    with _open(path) as container:
        stream = _video_stream(container, path)
        stream.codec_context.options = {"err_detect": "explode"}
        aspect = float(stream.sample_aspect_ratio or 1)
        started, first = False, None
        for packet in container.demux(stream):
            # A recording may begin between key frames.
            started |= packet.is_keyframe
            for frame in packet.decode() if started else ():
                first = frame.time if first is None else first
                seconds = None if frame.time is None or first is None else frame.time - first
                yield _as_displayed(frame, aspect), seconds


class VideoWriter:
    """An H.264 file, written frame by frame."""

    def __init__(self, path: Path, size: tuple[int, int], rate: float) -> None:
        self._container = av.open(str(path.absolute()), "w")
        self._stream = self._container.add_stream(
            "libx264", Fraction(rate).limit_denominator(1001), {"preset": "veryfast", "crf": "20"}
        )
        # Players want 4:2:0, which needs even sides.
        self._margins = [(0, size[0] % 2), (0, size[1] % 2), (0, 0)]
        codec = self._stream.codec_context
        codec.height, codec.width = (n + n % 2 for n in size)

    def write(self, image: UInt8[np.ndarray, "height width 3"]) -> None:
        frame = av.VideoFrame.from_ndarray(np.pad(image, self._margins, "edge"), "rgb24")
        self._container.mux(self._stream.encode(frame))

    def close(self) -> None:
        with self._container:
            self._container.mux(self._stream.encode())
